package tenure

/** The sizes of an array's axes. In shapes given for inference, 0 or -1 is a size that is not known. */
@SerialVersionUID(1L)
final class Shape(dims: Iterable[Int]) extends Serializable {
  private val sizes = dims.toArray // Its serialized form, which must not depend on Scala's collections.

  def this(dims: Int*) = this(dims: Iterable[Int])
  def this(dims: Array[Int]) = this(collection.immutable.ArraySeq.unsafeWrapArray(dims): Iterable[Int])

  def apply(axis: Int): Int = sizes(axis)
  def get(axis: Int): Int = sizes(axis)
  def head: Int = sizes.head

  /** The number of axes. */
  def length: Int = sizes.length
  def size: Int = sizes.length

  /** The number of elements. It throws rather than overflow; see `elements`. */
  def product: Int = Math.toIntExact(elements)
  def elements: Long = sizes.foldLeft(1L)((count, size) => Math.multiplyExact(count, size.toLong))

  def drop(axes: Int): Shape = new Shape(sizes.drop(axes))
  def slice(from: Int, until: Int): Shape = new Shape(sizes.slice(from, until))
  def ++(other: Shape): Shape = new Shape(sizes ++ other.sizes)

  def toArray: Array[Int] = sizes.clone()
  def toVector: Vector[Int] = sizes.toVector
  private[tenure] def toLongs: Array[Long] = sizes.map(_.toLong)

  override def toString: String = sizes.mkString("(", ",", ")")
  override def hashCode: Int = java.util.Arrays.hashCode(sizes)
  override def equals(other: Any): Boolean = other match {
    case that: Shape => java.util.Arrays.equals(sizes, that.sizes)
    case _           => false
  }
}

object Shape {
  def apply(dims: Int*): Shape = new Shape(dims)
  def apply(dims: Iterable[Int]): Shape = new Shape(dims)

  @annotation.varargs
  def of(dims: Int*): Shape = new Shape(dims)
}
