package tenure

/** One TnNDArrayInfo, in the layout of the JNI layer. */
private[tenure] final class ArrayInfo(words: Array[Long], index: Int) {
  private val start = index * ArrayInfo.Words
  private val firstSize = start + ArrayInfo.Fields

  /** -1 if it is not known. */
  def rank: Int = words(start).toInt
  def dtype: DType = DType(words(start + 1).toInt)
  def context: Context =
    new Context(if (words(start + 2) == TnConstants.TN_DEVICE_GPU) "gpu" else "cpu", words(start + 3).toInt)
  def hasGradient: Boolean = words(start + 4) != TnConstants.TN_GRADIENT_NULL
  def addsGradients: Boolean = words(start + 4) == TnConstants.TN_GRADIENT_ADD

  def shape: Shape = new Shape(words.slice(firstSize, firstSize + rank).map { size =>
    Errors.refuse(size > Int.MaxValue, s"on the JVM, an axis of $size elements")
    size.toInt
  })

  def elements: Long = {
    var count = 1L
    var axis = 0
    while (axis < rank) { count *= words(firstSize + axis); axis += 1 }
    count
  }

  def isComplete: Boolean = rank >= 0 && !shape.toVector.contains(-1)

  /** With MXNet's marks for what is not known: no axes, or a size of 0. */
  def partialShape: Shape = Shape(shape.toVector.map(_.max(0)))

  def setDType(dtype: DType): Unit = words(start + 1) = dtype.id.toLong

  def setPartialShape(shape: Shape): Unit = {
    Errors.check(shape.length <= TnConstants.TN_MAX_RANK, s"a shape cannot have ${shape.length} axes")
    words(start) = if (shape.length == 0) -1 else shape.length.toLong
    for (axis <- 0 until shape.length) words(firstSize + axis) = if (shape(axis) == 0) -1 else shape(axis).toLong
  }
}

private[tenure] object ArrayInfo {
  private val Fields = 6
  private val Words = Fields + TnConstants.TN_MAX_RANK

  def in(words: Array[Long]): IndexedSeq[ArrayInfo] = (0 until words.length / Words).map(new ArrayInfo(words, _))

  def readMany(count: Int)(fill: Array[Long] => Unit): IndexedSeq[ArrayInfo] = {
    val words = new Array[Long](count * Words)
    fill(words)
    in(words)
  }

  def read(fill: Array[Long] => Unit): ArrayInfo = {
    val words = new Array[Long](Words)
    fill(words)
    new ArrayInfo(words, 0)
  }
}
