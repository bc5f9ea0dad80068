package tenure.module

import java.io.{ByteArrayOutputStream, IOException, ObjectOutputStream}

import scala.util.Using

import tenure.Optimizer

/** A module's optimizer as it was given, before the module changed it. A later `fit` may repeat it. */
private[tenure] final class OptimizerChoice(optimizer: Optimizer) {
  private val settings = settingsOf(optimizer)

  /** Whether `other` is that optimizer, or a new one of the same class with the same settings. */
  def matches(other: Optimizer): Boolean = (other eq optimizer) || settings.exists(settingsOf(other).contains)

  /** The serialized form has every field, those of a user's subclass or scheduler too. None if there is no such form. */
  private def settingsOf(described: Optimizer): Option[Seq[Byte]] = {
    val bytes = new ByteArrayOutputStream
    try {
      Using.resource(new ObjectOutputStream(bytes))(_.writeObject(described))
      Some(bytes.toByteArray.toSeq)
    } catch { case _: IOException => None }
  }
}
