package tenure

/** The learning rate, as a function of the number of updates. An optimizer sets `baseLR` to its own rate. */
@SerialVersionUID(1L)
abstract class LRScheduler(var baseLR: Float = 0.01f) extends Serializable {
  def apply(numUpdate: Int): Float
}

/** Multiplies the rate by `factor` after every `step` updates. */
@SerialVersionUID(1L)
class FactorScheduler(step: Int, factor: Float) extends LRScheduler {
  Errors.check(step >= 1, s"step must be at least 1, not $step")
  Errors.check(factor <= 1, s"factor must be at most 1, not $factor")

  override def apply(numUpdate: Int): Float =
    (baseLR * math.pow(factor.toDouble, ((numUpdate - 1).max(0) / step).toDouble)).toFloat
}

/** Multiplies the rate by `factor` after each of the given numbers of updates. */
@SerialVersionUID(1L)
final class MultiFactorScheduler(steps: Array[Int], factor: Float) extends LRScheduler {
  Errors.check(factor <= 1, s"factor must be at most 1, not $factor")

  override def apply(numUpdate: Int): Float =
    (baseLR * math.pow(factor.toDouble, steps.count(_ < numUpdate).toDouble)).toFloat
}
