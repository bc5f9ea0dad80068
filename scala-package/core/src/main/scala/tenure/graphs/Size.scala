package tenure

import scala.language.implicitConversions

/** A whole number that follows from the shapes of arrays, such as `x.sizeOf(1) * 2`.
  *
  * An exported model works it out anew for each input, whereas it must refuse inputs that differ in what was read from
  * `x.shape`. It serves in `reshape`, in arithmetic with an array, and as an attribute of any operator.
  */
final class Size private (private val expression: String, private val trace: TracedReads, sample: => Long) {
  private lazy val value: Long = sample

  def +(other: Size): Size = combine("+", other)(Math.addExact)
  def -(other: Size): Size = combine("-", other)(Math.subtractExact)
  def *(other: Size): Size = combine("*", other)(Math.multiplyExact)

  /** It rounds down. */
  def /(other: Size): Size = combine("//", other)(Math.floorDiv)
  def %(other: Size): Size = combine("%", other)(Math.floorMod)

  /** The same, for Java. */
  def add(other: Size): Size = this + other
  def subtract(other: Size): Size = this - other
  def multiply(other: Size): Size = this * other
  def div(other: Size): Size = this / other
  def mod(other: Size): Size = this % other

  /** The plain number. A model that is being exported will then take only the inputs that give it. */
  def toLong: Long = if (isTraced) trace.fix(expression) else value

  override def toString: String = toLong.toString

  private def isTraced: Boolean = trace != null && !trace.isDisposed
  private def operand: String = if (isTraced) s"($expression)" else s"($value)"

  private def combine(sign: String, other: Size)(function: (Long, Long) => Long): Size =
    if (isTraced || other.isTraced)
      new Size(s"$operand $sign ${other.operand}", if (isTraced) trace else other.trace, function(value, other.value))
    else Size.of(function(value, other.value))

  private[tenure] def attributeText: String = if (isTraced) "$" + s"{$expression}" else value.toString
}

object Size {
  implicit def of(number: Long): Size = new Size(null, null, number)

  /** A `size` of -1 depends on values, so that only the graph can know it. */
  private[tenure] def traced(trace: TracedReads, array: Long, axis: Int, size: Long): Size = new Size(
    s"a$array.shape[$axis]",
    trace,
    if (size >= 0) size else throw new StateError("this size depends on values, and its trace has ended")
  )
}
