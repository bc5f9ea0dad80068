package tenure.optimizer

import java.nio.ByteBuffer

import tenure._

/** An optimizer whose rule is one of the runtime's operators, which updates any number of parameters with no
  * temporaries. A `clipGradient` of 0 is none, and a learning rate that is given becomes the scheduler's base rate.
  */
@SerialVersionUID(1L)
abstract class FusedOptimizer private[optimizer] (
    operator: String,
    stateCount: Int,
    givenRate: Float,
    defaultRate: Float,
    decay: Float,
    clipGradient: Float,
    scheduler: LRScheduler
)(options: (String, Any)*)
    extends Optimizer {
  private[optimizer] val rate: Float = Rate.ifGiven(givenRate).getOrElse(defaultRate)
  Rate.require(rate)
  @transient private val rateIsDefault = Rate.ifGiven(givenRate).isEmpty
  private val offer = if (scheduler != null) scheduler.offer(Rate.ifGiven(givenRate), defaultRate) else null

  private val updateIsOverridden =
    getClass
      .getMethod("update", classOf[Int], classOf[NDArray], classOf[NDArray], classOf[AnyRef])
      .getDeclaringClass != classOf[FusedOptimizer]

  override private[tenure] def scheduledRate: Option[Float] = Option.when(scheduler != null)(rate)
  override private[tenure] def lacksSchedulerOf(savedRate: Float): Boolean =
    scheduler == null && (rateIsDefault || rate == savedRate)

  private[optimizer] def gradientFactor: Float = rescaleGrad
  private[optimizer] def decayOf(index: Int): Float = getWd(index, decay)

  /** Null, an array, or a tuple of arrays. They are at least float32, because small moments vanish in half precision. */
  override def createState(index: Int, weight: NDArray): AnyRef = {
    val dtype = if (weight.dtype == DType.Float64) DType.Float64 else DType.Float32
    stateOf(Seq.fill(stateCount)(NDArray.zeros(weight.shape, weight.context, dtype)))
  }

  private def stateOf(arrays: Seq[NDArray]): AnyRef = arrays.map(hold) match {
    case Seq()              => null
    case Seq(only)          => only
    case Seq(first, second) => (first, second)
    case more               => (more(0), more(1), more(2))
  }

  /** The length and the record of each array. */
  override def serializeState(state: AnyRef): Array[Byte] =
    arraysIn(state)
      .map(_.serialize())
      .flatMap(record => ByteBuffer.allocate(4).putInt(record.length).array ++ record)
      .toArray

  override def deserializeState(bytes: Array[Byte]): AnyRef = ResourceScope.using() {
    val buffer = ByteBuffer.wrap(bytes)
    stateOf(Seq.fill(stateCount) {
      val length = if (buffer.remaining >= 4) buffer.getInt else -1
      Errors.check(length >= 0 && length <= buffer.remaining, "the bytes are not the state of this optimizer")
      val record = new Array[Byte](length)
      buffer.get(record)
      NDArray.deserialize(record)
    })
  }

  /** It checks the gradient as an [[Updater]] does. */
  override def update(index: Int, weight: NDArray, grad: NDArray, state: AnyRef): Unit = Autograd.pause {
    def step(): Unit = fuse(Optimizer.Step(index, weight, grad, state) :: Nil)
    if (Optimizer.isInCheckedStep.get) step() else Freshness.once(weight :: Nil, grad :: Nil)(step())
  }

  override private[tenure] def updateAll(steps: Seq[Optimizer.Step], heir: NativeResource): Unit =
    if (updateIsOverridden) super.updateAll(steps, heir) else fuse(steps)

  private def fuse(steps: Seq[Optimizer.Step]): Unit = {
    val arrays = steps.flatMap(step => step.weight :: step.grad :: arraysIn(step.state))
    val current = if (scheduler != null) scheduler.rateAt(numUpdate, offer) else rate
    Rate.require(current)
    val common = Seq[(String, Any)](
      "lrs" -> steps.map(step => getLr(step.index, current)),
      "wds" -> steps.map(step => decayOf(step.index)),
      "steps" -> steps.map(step => updatesOf(step.index) + 1),
      "rescale_grad" -> gradientFactor,
      "clip_gradient" -> Option.when(clipGradient != 0)(clipGradient)
    )
    Operation(operator).into()(arrays.toIndexedSeq: _*)(common ++ options: _*)
    steps.foreach(step => updateCount(step.index))
  }

  private def arraysIn(state: Any): List[NDArray] = state match {
    case array: NDArray => array :: Nil
    case tuple: Product => tuple.productIterator.flatMap(arraysIn).toList
    case _              => Nil
  }
}

/** It stands apart from the optimizers, because their constructors' parameter has the same name. */
private[optimizer] sealed trait LearningRate { self: FusedOptimizer =>

  /** The one that was given, or else the optimizer's default. */
  def learningRate: Float = rate
}

/** mom = momentum * mom - lr * (clip(grad) + wd * weight); weight += mom. As in MXNet's Scala package, with no momentum
  * every parameter decays by default, whatever its name. The default rate is 0.01.
  */
@SerialVersionUID(1L)
class SGD(
    learningRate: Float = Rate.NotGiven,
    momentum: Float = 0f,
    wd: Float = 0.0001f,
    clipGradient: Float = 0f,
    lrScheduler: LRScheduler = null
) extends FusedOptimizer(
      if (momentum == 0) "_multi_sgd_update" else "_multi_sgd_mom_update",
      if (momentum == 0) 0 else 1,
      learningRate,
      0.01f,
      wd,
      clipGradient,
      lrScheduler
    )("momentum" -> Option.when(momentum != 0)(momentum))
    with LearningRate {
  def this() = this(Rate.NotGiven, 0f, 0.0001f)
  def this(learningRate: Float) = this(learningRate, 0f, 0.0001f)
  def this(learningRate: Float, momentum: Float) = this(learningRate, momentum, 0.0001f)

  override private[optimizer] def decayOf(index: Int): Float =
    if (momentum == 0) wd * decayMultiplier(index).getOrElse(1f) else super.decayOf(index)
}

/** SGD with Nesterov's momentum, which steps from where the momentum is about to lead. The default rate is 0.01. */
@SerialVersionUID(1L)
class NAG(
    learningRate: Float = Rate.NotGiven,
    momentum: Float = 0f,
    wd: Float = 0.0001f,
    clipGradient: Float = 0f,
    lrScheduler: LRScheduler = null
) extends FusedOptimizer("_multi_nag_update", 1, learningRate, 0.01f, wd, clipGradient, lrScheduler)(
      "momentum" -> momentum
    )
    with LearningRate {
  def this(learningRate: Float, momentum: Float) = this(learningRate, momentum, 0.0001f)
}

/** Adam as MXNet's Scala package has it: the decay is apart from the gradient, and each step's beta1 is `decayFactor`
  * times the last one's. Steps are counted for each parameter. The default rate is 0.002.
  */
@SerialVersionUID(1L)
class Adam(
    learningRate: Float = Rate.NotGiven,
    beta1: Float = 0.9f,
    beta2: Float = 0.999f,
    epsilon: Float = 1e-8f,
    decayFactor: Float = 1 - 1e-8f,
    wd: Float = 0f,
    clipGradient: Float = 0f,
    lrScheduler: LRScheduler = null
) extends FusedOptimizer("_multi_adam_update", 2, learningRate, 0.002f, wd, clipGradient, lrScheduler)(
      "beta1" -> beta1.toDouble,
      "beta2" -> beta2.toDouble, // Exactly the Float, as a user's own arithmetic would have it in 1 - beta2.
      "epsilon" -> epsilon,
      "beta1_decay" -> decayFactor,
      "decoupled_wd" -> true
    )
    with LearningRate {
  def this() = this(Rate.NotGiven, 0.9f)
  def this(learningRate: Float) = this(learningRate, 0.9f)

  override def createState(index: Int, weight: NDArray): (NDArray, NDArray) =
    super.createState(index, weight).asInstanceOf[(NDArray, NDArray)]
}

/** Graves's RMSProp: `gamma1` is the decay of the running means, and `gamma2` the momentum. The default rate is 0.002. */
@SerialVersionUID(1L)
class RMSProp(
    learningRate: Float = Rate.NotGiven,
    rescaleGradient: Float = 1f,
    gamma1: Float = 0.95f,
    gamma2: Float = 0.9f,
    wd: Float = 0f,
    lrScheduler: LRScheduler = null,
    clipGradient: Float = 0f
) extends FusedOptimizer("_multi_rmspropalex_update", 3, learningRate, 0.002f, wd, clipGradient, lrScheduler)(
      "gamma1" -> gamma1,
      "gamma2" -> gamma2,
      "epsilon" -> 1e-4,
      "decoupled_wd" -> true
    )
    with LearningRate {
  def this(learningRate: Float) = this(learningRate, 1f)

  override private[optimizer] def gradientFactor: Float = rescaleGrad * rescaleGradient
}

/** Divides by the root of the sum of all squared gradients so far. */
@SerialVersionUID(1L)
class AdaGrad(val learningRate: Float = 0.05f, rescaleGradient: Float = 1f, epsilon: Float = 1e-8f, wd: Float = 0f)
    extends FusedOptimizer("_multi_adagrad_update", 1, learningRate, 0.05f, wd, 0f, null)("epsilon" -> epsilon) {
  def this(learningRate: Float) = this(learningRate, 1f)

  override private[optimizer] def gradientFactor: Float = rescaleGrad * rescaleGradient
}

/** Scales by the running size of its steps over that of the gradients, of which it keeps the share `rho`. */
@SerialVersionUID(1L)
class AdaDelta(
    rho: Float = 0.05f,
    rescaleGradient: Float = 1f,
    epsilon: Float = 1e-8f,
    wd: Float = 0f,
    clipGradient: Float = 0f
) extends FusedOptimizer("_multi_adadelta_update", 2, 1f, 1f, wd, clipGradient, null)(
      "rho" -> rho,
      "epsilon" -> epsilon
    ) {
  override private[optimizer] def gradientFactor: Float = rescaleGrad * rescaleGradient
}
