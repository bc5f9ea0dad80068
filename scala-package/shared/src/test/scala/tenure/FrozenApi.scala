package tenure

import java.nio.file.{Files, Path, Paths}

import scala.jdk.CollectionConverters._

import munit.Assertions.fail

/** Holds the public API to a list in api/, which only grows. */
object FrozenApi {

  /** Maven runs the tests in their module's folder. */
  val repository: Path = Paths.get("../..").toAbsolutePath.normalize

  def check(
      file: Path,
      present: Set[String],
      adds: Boolean = sys.env.get("TENURE_TEST_REWRITE").contains("1")
  ): Unit = {
    val listed = Files.readAllLines(file).asScala.toSet
    val gone = (listed -- present).filterNot(hasGrown(_, present))
    val unlisted = present -- listed
    def report(lines: Set[String]) = lines.toSeq.sorted.mkString(":\n", "\n", "")
    if (gone.nonEmpty) fail(s"This breaks users' programs. ${file.getFileName} promises what is gone${report(gone)}")
    if (adds) Files.write(file, (listed ++ unlisted).toSeq.sorted.asJava): Unit
    else if (unlisted.nonEmpty)
      fail(s"Public, but not in ${file.getFileName}. Hide it, or list it with TENURE_TEST_REWRITE=1${report(unlisted)}")
  }

  /** Only one overload may have defaults, so they move to the one that has gained parameters at its end. */
  private def hasGrown(line: String, present: Set[String]): Boolean =
    present(line.replace(" = _", "")) && present.exists(_.startsWith(line.take(line.lastIndexOf(" = _")) + " = _, "))
}
