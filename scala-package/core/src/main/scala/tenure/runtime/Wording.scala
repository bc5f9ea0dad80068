package tenure

import scala.util.matching.Regex

/** The runtime's messages suit every language. This puts them in the words of the JVM's API. */
private[tenure] object Wording {
  val GotNull = "but got null"

  private val Phrases = Seq(
    "but the handle is 0" -> GotNull,
    "ask that pass to retain the graph" -> "give that pass retainGraph = true",
    "while tracing" -> "while a model is being exported",
    "=True" -> "=true",
    "=False" -> "=false"
  )

  private val Methods = Map(
    "copyto" -> "copyTo",
    "full" -> "filling an array",
    "random_uniform" -> "Random.uniform",
    "random_normal" -> "Random.normal",
    "random_permutation" -> "shuffling"
  )

  /** An operator whose name starts with an underscore, where a message speaks of it. No method has such a name. */
  private val Internal = """(?<=^|: |gradient of )_(?:contrib_|fused_)?([a-z]\w*)(?=: | '| needs | has no )""".r
  private val WithNumber = """(?:r(?=minus|div|mod|power))?(\w+)_scalar""".r

  def of(message: String): String = {
    val named = Internal.replaceAllIn(message, found => Regex.quoteReplacement(nameOf(found.group(1))))
    Phrases.foldLeft(named) { case (text, (general, own)) => text.replace(general, own) }
  }

  private def nameOf(operator: String): String = operator match {
    case WithNumber(operation) => s"$operation with a number"
    case _                     => Methods.getOrElse(operator, operator)
  }
}
