package tenure

/** A TnBinding. */
private[tenure] final case class Binding(
    name: String,
    shape: Shape = null,
    dtype: DType = null,
    array: NDArray = null,
    gradient: NDArray = null,
    request: String = "null"
)

private[tenure] object Binding {
  def useAll[A](bindings: Iterable[Binding])(call: Array[Byte] => A): A =
    NativeResource.useAll(bindings.toSeq.flatMap(b => Seq(b.array, b.gradient))) { handles =>
      val fields = bindings.iterator.zip(handles.grouped(2)).flatMap { case (b, pair) =>
        val known = Seq[Any](b.shape, b.dtype).map(Option(_).filter(_ != DType.Unknown).fold("")(_.toString))
        b.name +: known ++: pair.toSeq.map(_.toString) :+ Native.gradientRequest(b.request).toString
      }
      call(Texts.list(fields))
    }
}
