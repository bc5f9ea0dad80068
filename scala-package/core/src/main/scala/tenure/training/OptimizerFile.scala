package tenure

import java.nio.ByteBuffer

import scala.collection.mutable

/** An optimizer's state that has been read into the open scope. docs/formats.md has the layout. */
private[tenure] final class OptimizerFile(path: String, optimizer: Optimizer, weights: Seq[NDArray]) {
  import OptimizerFile._

  private val arrays = NDArray.load2Map(path)

  private def required(name: String) =
    arrays.getOrElse(
      name,
      throw new BadFileError(s"'$path' does not hold the state of a JVM optimizer: it lacks '$name'")
    )

  private val format = required("format").toIntArray.toSeq
  Errors.refuse(format != Seq(Format), s"the format ${format.mkString} of '$path'")
  private val kind = new String(bytesIn(required("optimizer")), "UTF-8")
  Errors.check(kind == kindOf(optimizer), s"'$path' has the state of $kind, not of ${kindOf(optimizer)}")

  for (rate <- arrays.get("scheduled_rate"))
    Errors.check(
      !optimizer.lacksSchedulerOf(rate.toScalar),
      s"'$path' was saved with a scheduler, but this optimizer has none, so the rate would go back to its start; " +
        "give it the lrScheduler again or, to go on without, another learningRate"
    )

  val counts: Map[Int, Int] = required("updates").toIntArray.zipWithIndex.map(_.swap).toMap
  Errors.check(
    counts.size == weights.length,
    s"'$path' has the state of ${counts.size} parameters, not ${weights.length}"
  )
  for ((weight, index) <- weights.zipWithIndex; saved <- arrays.get(s"shape:$index").map(s => new Shape(s.toIntArray)))
    Errors.check(saved == weight.shape, s"in '$path', parameter $index has shape $saved, not ${weight.shape}")

  def bytesOf(index: Int): Option[Array[Byte]] = arrays.get(s"bytes:$index").map(bytesIn)

  /** Copies that parameter's arrays, if it has any, into a new state. */
  def fill(index: Int, state: => AnyRef): Unit = {
    val saved = Iterator.from(0).map(k => arrays.get(s"state:$index:$k")).takeWhile(_.nonEmpty).flatten.toSeq
    if (saved.nonEmpty) {
      val targets = arraysIn(state)
      Errors.check(
        saved.map(_.shape) == targets.map(_.shape),
        s"in '$path', the state of parameter $index has other arrays"
      )
      saved.lazyZip(targets).foreach(_.copyTo(_))
    }
  }
}

private[tenure] object OptimizerFile {
  private val Format = 1

  /** That of the nearest class that has a name. */
  private def kindOf(optimizer: Optimizer): String =
    Iterator
      .iterate[Class[_]](optimizer.getClass)(_.getSuperclass)
      .dropWhile(_.isAnonymousClass)
      .next()
      .getSimpleName
      .takeWhile(_ != '$') // The compiler numbers local classes, and may do so otherwise next time.
      .toLowerCase(java.util.Locale.ROOT)

  private def arraysIn(state: AnyRef) = Contents.of(state).distinctBy(_.cell).collect { case array: NDArray => array }
  private def bytesIn(array: NDArray) = array.asType(DType.UInt8).copyTo(ByteBuffer.allocate(array.size)).array
  private def ofBytes(bytes: Array[Byte]) = NDArray.fromBuffer(ByteBuffer.wrap(bytes), Shape(bytes.length), DType.UInt8)
  private def ofInts(values: Array[Int]) = NDArray.fromInts(values, Shape(values.length))

  /** Hands the file's arrays to `write`. */
  def save(optimizer: Optimizer, weights: Seq[NDArray], states: collection.Map[Int, AnyRef])(
      write: collection.Map[String, NDArray] => Unit
  ): Unit =
    ResourceScope.using() {
      Errors.check(
        states.keys.forall(weights.indices.contains),
        s"some states are not those of the ${weights.length} weights"
      )
      val arrays = mutable.LinkedHashMap(
        "format" -> ofInts(Array(Format)),
        "optimizer" -> ofBytes(kindOf(optimizer).getBytes("UTF-8")),
        "updates" -> ofInts(weights.indices.map(optimizer.updatesOf).toArray)
      )
      for (rate <- optimizer.scheduledRate) arrays("scheduled_rate") = NDArray.full(Shape(1), rate)
      for ((index, state) <- states.toSeq.sortBy(_._1)) {
        arrays(s"shape:$index") = ofInts(weights(index).shape.toArray)
        if (Contents.isOnlyResources(state))
          for ((array, k) <- arraysIn(state).zipWithIndex) arrays(s"state:$index:$k") = array
        else {
          val bytes = optimizer.serializeState(state)
          Errors.refuse(bytes == null, "without serializeState, saving a state that is more than arrays")
          arrays(s"bytes:$index") = ofBytes(bytes)
        }
      }
      write(arrays)
    }
}
