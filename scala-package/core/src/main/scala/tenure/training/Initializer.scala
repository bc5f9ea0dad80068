package tenure

import java.util.regex.Pattern

/** Gives a parameter its first values, by the ending of its name. A subclass defines `initWeight`. */
@SerialVersionUID(1L)
abstract class Initializer extends Serializable {
  def apply(name: String, arr: NDArray): Unit =
    if (name.endsWith("bias")) initBias(name, arr)
    else if (name.endsWith("gamma")) initGamma(name, arr)
    else if (name.endsWith("beta")) initBeta(name, arr)
    else if (name.endsWith("weight")) initWeight(name, arr)
    else if (Seq("moving_mean", "running_mean", "moving_avg").exists(name.endsWith)) initZero(name, arr)
    else if (Seq("moving_var", "running_var").exists(name.endsWith)) initOne(name, arr)
    else initDefault(name, arr)

  protected def initWeight(name: String, arr: NDArray): Unit
  protected def initBias(name: String, arr: NDArray): Unit = initZero(name, arr)
  protected def initGamma(name: String, arr: NDArray): Unit = initOne(name, arr)
  protected def initBeta(name: String, arr: NDArray): Unit = initZero(name, arr)
  protected def initZero(@annotation.unused name: String, arr: NDArray): Unit = arr.set(0.0): Unit
  protected def initOne(@annotation.unused name: String, arr: NDArray): Unit = arr.set(1.0): Unit

  protected def initDefault(name: String, @annotation.unused arr: NDArray): Unit =
    throw new ArgumentError(s"no rule initializes '$name': end its name in weight, bias, gamma or beta, or use Mixed")
}

private[tenure] object Initializer {
  val Step = new ResourceScope.Driver("a parameter's initialization")
}

/** Uses the initializer of the first pattern, a regular expression, that is found in the name. */
@SerialVersionUID(1L)
class Mixed(patterns: List[String], initializers: List[Initializer]) extends Initializer {
  Errors.check(patterns.length == initializers.length, "each pattern needs one initializer")
  private val rules = patterns.map(Pattern.compile(_)).zip(initializers)

  override def apply(name: String, arr: NDArray): Unit =
    rules
      .find(_._1.matcher(name).find)
      .getOrElse(throw new ArgumentError(s"no pattern matches '$name'; end with \".*\""))
      ._2(name, arr)

  override protected def initWeight(name: String, arr: NDArray): Unit = apply(name, arr)
}

/** Weights from -scale to scale. */
@SerialVersionUID(1L)
class Uniform(scale: Float = 0.07f) extends Initializer {
  def this() = this(0.07f)

  override protected def initWeight(name: String, arr: NDArray): Unit = Random.uniform(-scale, scale, out = arr): Unit
}

/** Weights with the standard deviation `sigma`. */
@SerialVersionUID(1L)
class Normal(sigma: Float = 0.01f) extends Initializer {
  override protected def initWeight(name: String, arr: NDArray): Unit = Random.normal(0, sigma, out = arr): Unit
}

/** Weights of the scale sqrt(magnitude / factor).
  *
  * @param rndType
  *   "uniform" or "gaussian"
  * @param factorType
  *   the factor is the number of inputs ("in"), of outputs ("out"), or their mean ("avg")
  */
@SerialVersionUID(1L)
class Xavier(rndType: String = "uniform", factorType: String = "avg", magnitude: Float = 3) extends Initializer {
  def this() = this("uniform")

  override protected def initWeight(name: String, arr: NDArray): Unit =
    Random.draw("_init_xavier", null, null, arr)(
      "rnd_type" -> rndType,
      "factor_type" -> factorType,
      "magnitude" -> magnitude
    ): Unit
}

/** Every parameter gets `value`, whatever its name. */
@SerialVersionUID(1L)
final class Constant(value: Float) extends Initializer {
  override def apply(name: String, arr: NDArray): Unit = initWeight(name, arr)
  override protected def initWeight(name: String, arr: NDArray): Unit = arr.set(value.toDouble): Unit
}
