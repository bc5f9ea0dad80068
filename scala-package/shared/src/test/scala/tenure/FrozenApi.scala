package tenure

import java.nio.file.{Files, Path, Paths}

import scala.jdk.CollectionConverters._

import munit.Assertions.fail

/** Checks that programs which use the lines of a list in api/ still compile. */
object FrozenApi {

  /** Maven runs the tests in their module's folder. */
  val repository: Path = Paths.get("../..").toAbsolutePath.normalize

  private val Default = " = _"
  private val LastWithDefault = """, \w+: [^:]* = _(?=\))""".r
  private val NameWithDefault = """(\w+): [^:]* = _""".r
  private val ScalaType = """(?<![\w.])(Option|Seq|IndexedSeq|List|Map|Set)\[| => """.r
  private val Open = """ open(?: needs\((.*)\))?""".r

  /** For tools/freeze, it also writes all that is public into the folder that TENURE_TEST_API_FOLDER names. */
  def check(list: String, present: Set[String]): Unit = {
    val gone = broken(Files.readAllLines(repository.resolve("api").resolve(list)).asScala.toSeq, present)
    if (gone.nonEmpty) fail(gone.mkString(s"Programs for an earlier release need these lines of $list:\n", "\n", ""))
    for (folder <- sys.env.get("TENURE_TEST_API_FOLDER")) Files.write(Paths.get(folder, list), present.asJava)
  }

  def broken(listed: Seq[String], present: Set[String]): Seq[String] = listed.filterNot(present).filterNot {
    case line @ s"$name: $kind" if name.matches("[\\w.]+") && kind.matches("(class|trait)\\b.*") =>
      present.exists(each => each.startsWith(s"$name: ") && servesAsClass(each, line))
    case line =>
      val mayGrow = canGainDefaults(line, listed)
      val name = line.takeWhile(!"(: ".contains(_))
      withInherited(line, present).exists(each => each.startsWith(name) && servesAsMethod(each, line, mayGrow))
  }

  /** A class may become open, and may come to need fewer methods from its subclasses. */
  private def servesAsClass(now: String, listed: String): Boolean = {
    def needs(line: String) =
      Open.findFirstMatchIn(line).map(open => Option(open.group(1)).toSeq.flatMap(_.split(", ")))
    Open.replaceAllIn(now, "") == Open.replaceAllIn(listed, "") &&
    needs(listed).forall(before => needs(now).exists(_.forall(before.contains)))
  }

  /** The lines that are present, and those that the class of `line` has from its parents. */
  private def withInherited(line: String, present: Set[String]): Set[String] = line match {
    case s"$owner#$_" =>
      val parents = present.collect { case s"$child <: $parent" if child == owner => parent }
      present ++ present.collect {
        case s"$parent#$member" if parents(parent) && !member.startsWith("new(") => s"$owner#$member"
      }
    case _ => present
  }

  private def servesAsMethod(now: String, listed: String, mayGrow: Boolean): Boolean = {
    def optional(line: String) = NameWithDefault.findAllMatchIn(line).map(_.group(1)).toSet
    val allowed = Seq(listed, listed.replace(" final", ""), listed.replace(" not-static", ""))
    val fits =
      allowed.exists(_.replace(Default, "") == now.replace(Default, "")) && optional(listed).subsetOf(optional(now))
    val shorter = LastWithDefault.replaceFirstIn(now, "")
    fits || (mayGrow && shorter != now && servesAsMethod(shorter, listed, mayGrow))
  }

  /** Another parameter, even with a default, would break a call from Java, an override and a pattern. */
  private def canGainDefaults(line: String, listed: Seq[String]): Boolean = {
    def classIs(owner: String, word: String) =
      listed.exists(each => each.startsWith(s"$owner: ") && each.contains(word))
    val withoutResult = line.replaceFirst("""\): [^:]*$""", ")")
    ScalaType.findFirstIn(withoutResult).nonEmpty && (line match {
      case s"$owner#new($_" => !classIs(owner, " case")
      case s"$owner#$_"     => !classIs(owner, " open") || line.contains(" final")
      case _                => true
    })
  }
}
