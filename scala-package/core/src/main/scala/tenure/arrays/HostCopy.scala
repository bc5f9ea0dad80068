package tenure

import java.nio.{BufferOverflowException, BufferUnderflowException, ByteBuffer, ByteOrder, ReadOnlyBufferException}

/** Moves elements between native arrays and Java's. Equal types take one copy, but for a buffer that is on the heap or
  * not in the machine's byte order.
  *
  * A Java array that is not tiny is pinned during its copy, which holds the collector up. So queued work is waited for
  * first.
  */
private[tenure] object HostCopy {
  private def bytesOf(array: NDArray): Long = array.elements * array.dtype.bytes

  /** `values` is a primitive array of `count` elements of `dtype`. */
  def create(values: AnyRef, count: Int, dtype: DType, shape: Shape, ctx: Context): NDArray = {
    Errors.check(shape.elements == count, s"an array of shape $shape cannot be made from $count values")
    NDArray.create(
      Tn.NDArrayCreate(_, dtype.id, shape.toLongs, Context.orDefault(ctx).words, values, count.toLong * dtype.bytes, _)
    )
  }

  def read[A <: AnyRef](array: NDArray, dtype: DType, target: A): A = {
    if (array.dtype == dtype) copyOut(array, target)
    else scratch(copyOut(array.asType(dtype), target))
    target
  }

  def write(array: NDArray, dtype: DType, values: AnyRef, count: Int): NDArray = {
    Errors.check(array.elements == count, s"an array of shape ${array.shape} cannot be set from $count values")
    if (array.dtype == dtype) copyIn(array, values)
    else {
      requireInRange(values, array.dtype)
      scratch {
        val source = create(values, count, dtype, array.shape, array.context)
        // As when Python makes an array, an integer type drops the fractions.
        val fitted =
          if (Floating(array.dtype)) Conversion.checked(source, array.dtype, "cannot set the array") else source
        fitted.copyTo(array): Unit
      }
    }
    array
  }

  private val Floating = Set(DType.Float16, DType.BFloat16, DType.Float32, DType.Float64)

  private val NarrowRanges = Map(
    DType.UInt8 -> ((0, 255)),
    DType.Int8 -> ((-128, 127)),
    DType.Int32 -> ((Int.MinValue, Int.MaxValue))
  )

  /** A cast would wrap round. It does refuse NaN. */
  private def requireInRange(values: AnyRef, dtype: DType): Unit = for ((least, most) <- NarrowRanges.get(dtype)) {
    var index = java.lang.reflect.Array.getLength(values)
    while (index > 0) {
      index -= 1
      val value = values match {
        case floats: Array[Float]   => floats(index).toDouble
        case doubles: Array[Double] => doubles(index)
        case ints: Array[Int]       => ints(index).toDouble
        case longs                  => longs.asInstanceOf[Array[Long]](index).toDouble
      }
      if (value <= least - 1.0 || value >= most + 1.0)
        throw new ArgumentError(
          s"there is the value ${java.lang.reflect.Array.get(values, index)}, which $dtype cannot hold"
        )
    }
  }

  def read(array: NDArray, buffer: ByteBuffer): ByteBuffer = {
    if (buffer.isReadOnly) throw new ReadOnlyBufferException
    // A private view, so that no other thread can move its bounds.
    val window = buffer.slice().order(buffer.order)
    if (window.remaining < bytesOf(array)) throw new BufferOverflowException
    val bytes = bytesOf(array).toInt
    if (window.isDirect && isNative(window, array.dtype)) copyOut(array, window)
    else transfer(inNativeOrder(read(array, array.dtype, new Array[Byte](bytes))), window, array.dtype)
    buffer.position(buffer.position() + bytes)
  }

  def write(array: NDArray, buffer: ByteBuffer): NDArray = {
    val window = buffer.slice().order(buffer.order)
    if (window.remaining < bytesOf(array)) throw new BufferUnderflowException
    val bytes = bytesOf(array).toInt
    if (window.isDirect && isNative(window, array.dtype)) copyIn(array, window)
    else {
      val copy = new Array[Byte](bytes)
      transfer(window.limit(bytes), inNativeOrder(copy), array.dtype)
      copyIn(array, copy)
    }
    buffer.position(buffer.position() + bytes)
    array
  }

  def inNativeOrder(bytes: Array[Byte]): ByteBuffer = ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder)

  private def isNative(buffer: ByteBuffer, dtype: DType) = dtype.bytes == 1 || buffer.order == ByteOrder.nativeOrder

  /** Copies all the elements that remain in `from`, each in its buffer's byte order. */
  private def transfer(from: ByteBuffer, to: ByteBuffer, dtype: DType): Unit = (dtype.bytes match {
    case 1 => to.put(from)
    case 2 => to.asShortBuffer.put(from.asShortBuffer)
    case 4 => to.asIntBuffer.put(from.asIntBuffer)
    case _ => to.asLongBuffer.put(from.asLongBuffer)
  }): Unit

  private def scratch(body: => Unit): Unit = ThreadState().withModes(0)(ResourceScope.using()(body))

  private def copyOut(array: NDArray, target: AnyRef): Unit = copy(array)(Tn.NDArrayCopyToHost(_, _, target, _))
  private def copyIn(array: NDArray, source: AnyRef): Unit = copy(array)(Tn.NDArrayCopyFromHost(_, _, source, _))

  private def copy(array: NDArray)(function: (Array[Long], Long, Long) => Unit): Unit = array.use { handle =>
    val bytes = bytesOf(array)
    if (bytes > TnConstants.MOST_UNPINNED_BYTES) Tn.NDArrayWait(ThreadState.call, handle)
    function(ThreadState.call, handle, bytes)
  }
}

private[tenure] object ArrayText {
  private val MostShown = 1000

  def apply(array: NDArray): String = {
    val shape = array.shape
    val summary = s"<NDArray $shape ${array.context} ${array.dtype}>"
    if (shape.elements == 0 || shape.elements > MostShown) summary
    else {
      val values = array.dtype match {
        case DType.Float64                                  => array.toFloat64Array.map(_.toString)
        case DType.Float32 | DType.Float16 | DType.BFloat16 => array.toArray.map(_.toString)
        case _                                              => array.toLongArray.map(_.toString)
      }
      val nested = (shape.length - 1 to 0 by -1).foldLeft(values) { (items, axis) =>
        items
          .grouped(shape(axis))
          .map(_.mkString("[", if (axis == shape.length - 1) ", " else "\n" + " " * (axis + 1), "]"))
          .toArray
      }
      s"${nested.head}\n$summary"
    }
  }
}

/** An array's elements, in the type of your choice. */
final class NDArrayInternal private[tenure] (array: NDArray) {
  def toFloatArray: Array[Float] = array.toArray
  def toDoubleArray: Array[Double] = array.toFloat64Array
  def toIntArray: Array[Int] = array.toIntArray
  def toByteArray: Array[Byte] = toIntArray.map(_.toByte)

  /** In the array's own type, and the machine's byte order. */
  def getRaw: Array[Byte] =
    array.copyTo(HostCopy.inNativeOrder(new Array[Byte](Math.multiplyExact(array.size, array.dtype.bytes)))).array
}
