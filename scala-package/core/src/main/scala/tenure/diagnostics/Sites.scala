package tenure

import java.lang.StackWalker.{Option => Choice, StackFrame}
import java.nio.charset.StandardCharsets.UTF_8
import java.nio.{ByteBuffer, ByteOrder}

/** Finds the user's line that has led to a call, while tracking is on. */
private[tenure] object Sites {
  private val UsualDepth = 32
  private val walker = StackWalker.getInstance(java.util.Set.of(Choice.RETAIN_CLASS_REFERENCE), UsualDepth)

  private val isTheUsers = new ClassValue[Boolean] {
    override def computeValue(owner: Class[_]): Boolean = {
      val isOurs = owner.getName.startsWith("tenure.") && owner.getProtectionDomain == classOf[Cell].getProtectionDomain
      !isOurs && !Seq("scala.", "java.", "jdk.").exists(owner.getName.startsWith)
    }
  }

  @volatile var areWanted: Boolean = false
  follow()

  def follow(): Unit = areWanted = Settings.get("track") == "1"

  /** A call's context, with the site's bytes after it and their number of words in its last one. */
  def appendTo(context: Array[Long]): Array[Long] =
    walker
      .walk(_.filter(frame => isTheUsers.get(frame.getDeclaringClass)).findFirst)
      .map(withSite(context, _))
      .orElse(context)

  private def withSite(context: Array[Long], frame: StackFrame): Array[Long] = {
    val text = s"${Option(frame.getFileName).getOrElse(frame.getClassName)}:${frame.getLineNumber}".getBytes(UTF_8)
    val count = text.length / java.lang.Long.BYTES + 1
    val words = java.util.Arrays.copyOf(context, context.length + count)
    words(context.length - 1) = count.toLong
    val padded = ByteBuffer.wrap(java.util.Arrays.copyOf(text, count * java.lang.Long.BYTES))
    padded.order(ByteOrder.nativeOrder).asLongBuffer.get(words, context.length, count)
    words
  }
}
