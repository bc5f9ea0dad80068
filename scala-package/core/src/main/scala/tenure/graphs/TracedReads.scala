package tenure

/** Guards a trace's graph with what its code reads of arrays' shapes. Once this is closed, reading guards nothing. */
private[tenure] final class TracedReads(trace: Long) extends ResourceOwner("a trace") {

  /** `shape` is that of `array`, and may outlive it. */
  def watch(array: NDArray, shape: Shape): Shape = {
    val twin = own(array.use(handle => NDArray.create(Tn.NDArrayShare(_, handle, _))))
    shape.watchedBy(new ShapeWatcher(this, twin, None))
  }

  /** `size` is the present one on that axis. */
  def sizeOf(array: NDArray, axis: Int, size: Long): Size = {
    val number = array.use(handle => Native.number(Tn.TraceNumberArray(null, handle, _)))
    if (number < 0) Size.of(size) else Size.traced(this, number, axis, size)
  }

  /** Guards the value of an expression of sizes, and returns it. */
  def fix(expression: String): Long = {
    val value = new Array[Double](1)
    Tn.TraceFixSize(null, trace, Texts.one(expression), value)
    value(0).toLong
  }
}

/** Hears what is read of some axes of an array. `axes` is empty for all of them. */
private[tenure] final class ShapeWatcher(reads: TracedReads, array: NDArray, axes: Option[Range]) {
  def readRank(): Unit = guard(TnConstants.TN_GUARD_RANK, 0)
  def readSize(position: Int): Unit = guard(TnConstants.TN_GUARD_SIZE, axes.fold(position)(_(position)))

  def readAll(length: Int): Unit = {
    readRank()
    (0 until length).foreach(readSize)
  }

  def readProduct(length: Int): Unit = if (axes.isEmpty) guard(TnConstants.TN_GUARD_ELEMENTS, 0) else readAll(length)

  def slice(length: Int, from: Int, until: Int): ShapeWatcher = {
    readRank()
    new ShapeWatcher(reads, array, Some(axes.getOrElse(0 until length).slice(from, until)))
  }

  private def guard(kind: Int, axis: Int): Unit = if (!reads.isDisposed) array.inspect(kind, axis): Unit
}
