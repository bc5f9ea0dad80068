package tenure

import java.nio.charset.StandardCharsets.UTF_8

import scala.jdk.CollectionConverters._

/** Text as the JNI layer takes it: UTF-8, and in a list each item ends with a zero byte. */
private[tenure] object Texts {
  private def checked(text: String): String = {
    Errors.check(text != null, "a name or a path is null")
    Errors.check(text.indexOf(0) < 0, s"'${text.replace('\u0000', '?')}' holds a zero character")
    text
  }

  def one(text: String): Array[Byte] = checked(text).getBytes(UTF_8)
  def optional(text: String): Array[Byte] = if (text == null) null else one(text)

  def list(texts: IterableOnce[String]): Array[Byte] = {
    val joined = new java.lang.StringBuilder
    texts.iterator.foreach(text => joined.append(checked(text)).append('\u0000'))
    joined.toString.getBytes(UTF_8)
  }

  /** A value that is null or None is left out, which asks for the default. */
  def options(pairs: Iterable[(String, Any)]): Array[Byte] =
    list(pairs.iterator.filter(pair => pair._2 != null && pair._2 != None).flatMap(p => p._1 :: of(p._2) :: Nil))

  /** In the forms of TnOption. */
  def of(value: Any): String = value match {
    case text: String                                              => text
    case null | None                                               => "None"
    case Some(inner)                                               => of(inner)
    case flag: Boolean                                             => if (flag) "True" else "False"
    case path: java.nio.file.Path                                  => path.toString
    case size: Size                                                => size.attributeText
    case shape: Shape                                              => of(shape.toArray)
    case items: Array[_]                                           => of(items.toSeq)
    case items: java.lang.Iterable[_]                              => of(items.asScala)
    case items: Iterable[_]                                        => items.iterator.map(of).mkString("(", ",", ")")
    case tuple: Product if tuple.productPrefix.startsWith("Tuple") => of(tuple.productIterator.toSeq)
    case resource: NativeResource                                  =>
      throw new ArgumentError(s"expected an attribute's value, not ${resource.cell.kind.noun}")
    case other => other.toString
  }

  /** For a function whose last arguments are a buffer and a length. */
  def readBytes(function: (Array[Byte], Array[Long]) => Unit): Array[Byte] = {
    val length = new Array[Long](1)
    @annotation.tailrec
    def attempt(capacity: Long): Array[Byte] = {
      Errors.refuse(capacity >= Int.MaxValue - 8, s"a Java array of $capacity bytes")
      val buffer = new Array[Byte](capacity.toInt)
      val fits =
        try { function(buffer, length); true }
        catch { case _: Errors.BufferTooSmall => false } // Another thread has made the text longer.
      if (fits) java.util.Arrays.copyOf(buffer, length(0).toInt) else attempt(length(0) + 1)
    }
    function(null, length)
    attempt(length(0) + 1)
  }

  def read(function: (Array[Byte], Array[Long]) => Unit): String = new String(readBytes(function), UTF_8)

  def readList(function: (Array[Byte], Array[Long]) => Unit): IndexedSeq[String] =
    read(function).split("\u0000", -1).toIndexedSeq.init
}
