package tenure

/** Times every kernel. `start` and `stop` wait, so that exactly what is submitted between them is recorded. */
object Profiler {
  def start(): Unit = switchTo("1")
  def stop(): Unit = switchTo("0")

  private def switchTo(state: String): Unit = {
    NDArray.waitall()
    Settings.set("profile", state)
  }

  /** The times and the memory, in Chrome's trace format. */
  def save(path: String): Unit = Tn.ProfileSave(ThreadState.call, Texts.one(path))

  /** A table of each operator's times. */
  def summary: String = Texts.read(Tn.ProfileSummarize(null, _, _))

  def clear(): Unit = Tn.ProfileClear(null)
}
