package tenure

/** The process-wide settings of docs/settings.md. */
object Settings {
  def set(name: String, value: String): Unit = {
    Tn.SetSetting(ThreadState.call, Texts.one(name), Texts.one(value))
    Sites.follow()
  }

  def get(name: String): String = Texts.read(Tn.GetSetting(null, Texts.one(name), _, _))

  /** The runtime's version, such as "1.0.0". */
  def version: String = {
    val parts = new Array[Int](4)
    Tn.GetVersion(parts)
    parts.take(3).mkString(".")
  }
}
