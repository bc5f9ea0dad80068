package tenure.nn

import tenure._

/** Runs its layers one after another, and owns them. */
final class Sequential(first: Layer*) extends Layer {
  private var layers = Vector.empty[Layer]
  add(first: _*)

  def this() = this(Nil: _*)

  @annotation.varargs
  def add(more: Layer*): Sequential = {
    for (layer <- more) layers :+= child(layers.length.toString, layer)
    this
  }

  // Each result is freed as soon as the next layer has it.
  override protected def forward(x: NDArray): NDArray = layers.foldLeft(x) { (input, layer) =>
    try layer(input)
    finally if (input ne x) input.dispose()
  }
}

/** `actType` is "relu", "sigmoid", "tanh", "softrelu" or "softsign". */
final class Activation(actType: String) extends Layer {
  override protected def forward(x: NDArray): NDArray = Activation.of(actType, x)
}

private object Activation {
  def of(actType: String, x: NDArray): NDArray =
    if (actType == null) x else Operation("Activation")(x)("act_type" -> actType)
}

/** activation(x * weight' + bias), for inputs that it flattens after the first axis. */
final class Dense(units: Int, activation: String = null, useBias: Boolean = true, initializer: Initializer = new Xavier)
    extends Layer {
  private val weight = parameter("weight", initializer)
  private val bias = Option.when(useBias)(parameter("bias", initializer))

  def this(units: Int) = this(units, null, true)
  def this(units: Int, activation: String) = this(units, activation, true)

  override protected def forward(x: NDArray): NDArray = {
    val inputs =
      x :: weight.data(Shape(units, x.shape.unguarded.drop(1).product), x) :: bias.map(_.data(Shape(units), x)).toList
    Activation.of(activation, Operation("FullyConnected")(inputs: _*)("num_hidden" -> units, "no_bias" -> !useBias))
  }
}

/** A convolution with a square kernel, over (batch, channels, height, width). */
final class Conv2D(
    channels: Int,
    kernel: Int,
    activation: String = null,
    stride: Int = 1,
    padding: Int = 0,
    useBias: Boolean = true,
    initializer: Initializer = new Xavier
) extends Layer {
  private val weight = parameter("weight", initializer)
  private val bias = Option.when(useBias)(parameter("bias", initializer))

  def this(channels: Int, kernel: Int) = this(channels, kernel, null, 1)
  def this(channels: Int, kernel: Int, activation: String) = this(channels, kernel, activation, 1)
  def this(channels: Int, kernel: Int, activation: String, stride: Int, padding: Int) =
    this(channels, kernel, activation, stride, padding, true)

  override protected def forward(x: NDArray): NDArray = {
    Errors.check(x.shape.length == 4, s"Conv2D needs (batch, channels, height, width), not ${x.shape}")
    val inputs =
      x :: weight
        .data(Shape(channels, x.shape.unguarded(1), kernel, kernel), x) :: bias.map(_.data(Shape(channels), x)).toList
    val window =
      Seq[(String, Any)]("kernel" -> (kernel, kernel), "stride" -> (stride, stride), "pad" -> (padding, padding))
    Activation.of(
      activation,
      Operation("Convolution")(inputs: _*)(window :+ ("num_filter" -> channels) :+ ("no_bias" -> !useBias): _*)
    )
  }
}

/** Pools square windows. */
sealed abstract class Pool2D private[nn] (kind: String, size: Int, stride: Int, padding: Int) extends Layer {
  override protected def forward(x: NDArray): NDArray =
    Operation("Pooling")(x)(
      "pool_type" -> kind,
      "kernel" -> (size, size),
      "stride" -> (stride, stride),
      "pad" -> (padding, padding)
    )
}

final class MaxPool2D(size: Int, stride: Int, padding: Int) extends Pool2D("max", size, stride, padding) {
  def this(size: Int) = this(size, size, 0)
}

final class AvgPool2D(size: Int, stride: Int, padding: Int) extends Pool2D("avg", size, stride, padding) {
  def this(size: Int) = this(size, size, 0)
}

/** The mean of each channel, with a height and width of 1. */
final class GlobalAvgPool2D extends Layer {
  override protected def forward(x: NDArray): NDArray =
    Operation("Pooling")(x)("pool_type" -> "avg", "global_pool" -> true)
}

/** To (batch, the rest). */
final class Flatten extends Layer {
  override protected def forward(x: NDArray): NDArray = x.reshape(Shape(0, -1))
}

/** In training mode, it zeroes the share `rate` of the elements and scales the rest up. */
final class Dropout(rate: Float) extends Layer {
  override protected def forward(x: NDArray): NDArray = Operation("Dropout")(x)("p" -> rate)
}

/** Normalises each channel, along axis 1: by the batch in training mode, and otherwise by running statistics. */
final class BatchNorm(momentum: Float = 0.9f, epsilon: Float = 1e-5f) extends Layer {
  private val perChannel = Seq(
    parameter("gamma", new Constant(1)),
    parameter("beta", new Constant(0)),
    state("running_mean", new Constant(0)),
    state("running_var", new Constant(1))
  )

  def this() = this(0.9f)

  override protected def forward(x: NDArray): NDArray = {
    Errors.check(x.shape.unguarded.length >= 2, s"BatchNorm needs (batch, channels, ...), not ${x.shape}")
    val inputs = x +: perChannel.map(_.data(Shape(x.shape.unguarded(1)), x))
    Operation("BatchNorm")(inputs: _*)("momentum" -> momentum, "eps" -> epsilon, "fix_gamma" -> false)
  }
}

/** Normalises along the last axis. */
final class LayerNorm(epsilon: Float = 1e-5f) extends Layer {
  private val perFeature = Seq(parameter("gamma", new Constant(1)), parameter("beta", new Constant(0)))

  def this() = this(1e-5f)

  override protected def forward(x: NDArray): NDArray =
    Operation("LayerNorm")(x +: perFeature.map(_.data(Shape(x.shape.unguarded.toVector.takeRight(1)), x)): _*)(
      "eps" -> epsilon
    )
}

/** Replaces each index, which is below `inputDim`, by a learned vector of `outputDim` floats. An index that is negative
  * or too large is an error, or with the `mode` "clip" in place of "raise" takes the nearest row.
  */
final class Embedding(inputDim: Int, outputDim: Int, initializer: Initializer, mode: String) extends Layer {
  Errors.check(mode == "raise" || mode == "clip", s"mode must be 'raise' or 'clip', not '$mode'")

  private val weight = parameter("weight", initializer)

  def this(inputDim: Int, outputDim: Int, initializer: Initializer = new Uniform()) =
    this(inputDim, outputDim, initializer, "raise")
  def this(inputDim: Int, outputDim: Int) = this(inputDim, outputDim, new Uniform())

  override protected def forward(x: NDArray): NDArray = {
    val table = weight.data(Shape(inputDim, outputDim), DType.Float32, x.context)
    val named = Option.when(mode == "clip")("mode" -> mode) // MXNet refuses a file that names a mode.
    Operation("Embedding")(x, table)(Seq("input_dim" -> inputDim, "output_dim" -> outputDim) ++ named: _*)
  }
}
