package tenure.module

import tenure._

/** The batch sizes of the backward passes that are in a module's gradients. */
private[module] final case class PassSizes(samples: Long = 0, passes: Int = 0, hasEmptyPass: Boolean = false) {

  /** A pass over no samples leaves the gradients as they were. */
  def after(count: Int, adds: Boolean): PassSizes =
    if (count == 0) copy(hasEmptyPass = true)
    else if (adds) PassSizes(samples + count, passes + 1)
    else PassSizes(count.toLong, 1)

  def mean(default: => Int): Double =
    if (passes > 0) samples.toDouble / passes else if (hasEmptyPass) 0 else default.toDouble
}

private[module] object PassSizes {
  private val Normalized = """"normalization":\s*"(batch|valid)"""".r
  private val Operator = """"op":\s*"(\w+)"""".r

  /** Whether the loss grows with the batch. One that may be a mean already does not. */
  def isSumOverSamples(symbol: Symbol, outputs: Seq[NDArray], batchSize: Int): Boolean = ResourceScope.using() {
    def mayBeAMean(index: Int) = {
      val operators = Operator.findAllMatchIn(symbol.get(index).toJson).map(_.group(1)).toVector
      val source = if (operators.last == "MakeLoss") operators.init.last else operators.last
      operators.last != "BlockGrad" && source != "sum" && source != "softmax_cross_entropy"
    }
    Normalized.findFirstIn(symbol.toJson).isEmpty &&
    !outputs.indices.exists(index => outputs(index).size == 1 && batchSize > 1 && mayBeAMean(index))
  }
}
