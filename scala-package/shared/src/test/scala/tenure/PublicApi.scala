package tenure

import java.lang.reflect.Modifier
import java.nio.file.{Files, Paths}

import scala.jdk.CollectionConverters._
import scala.reflect.runtime.universe
import scala.util.{Try, Using}

/** What a user's Scala can name, in the form of api/jvm.txt. docs/contributing.md says how to read the lines. */
object PublicApi {
  import universe.{ClassSymbol, MethodSymbol, NoSymbol, NoType, Type, definitions, Symbol => Member}

  private val mirror = universe.runtimeMirror(getClass.getClassLoader)

  /** That of the folder of classes which holds `anchor`. */
  def around(anchor: Class[_]): Set[String] = {
    val folder = Paths.get(anchor.getProtectionDomain.getCodeSource.getLocation.toURI)
    val files = Using.resource(Files.walk(folder))(_.iterator.asScala.map(folder.relativize(_).toString).toVector)
    val names = files.collect { case s"$path.class" if !path.contains('$') => path.replace('/', '.') }
    names.filter(name => Modifier.isPublic(load(name).getModifiers)).flatMap(of).toSet
  }

  /** That of a top-level class and of its object. */
  def of(name: String): Seq[String] =
    Seq(Try[Member](mirror.staticClass(name)), Try[Member](mirror.staticModule(name)))
      .flatMap(_.toOption)
      .filter(each => each.info != NoType && isVisible(each))
      .flatMap(linesOf)

  private def load(name: String) = Class.forName(name, false, getClass.getClassLoader)
  private def isVisible(member: Member) = !member.isPrivate && member.privateWithin == NoSymbol
  private def isHidden(member: Member) = member.fullName.startsWith("tenure.") && !isVisible(member)

  private def short(text: String) =
    text.replaceAll("""\b(tenure|scala\.collection\.immutable|scala|java\.lang)\.""", "")
  private def show(tpe: Type) = short(tpe.map(_.dealias).toString)
  private def words(flags: (Boolean, String)*) = flags.collect { case (true, word) => s" $word" }.mkString

  private def linesOf(definition: Member): Seq[String] = {
    val owner = if (definition.isModule) definition.asModule.moduleClass.asClass else definition.asClass
    val name = short(definition.fullName)
    val parents = owner.baseClasses.tail.filterNot(isHidden).map(parent => short(parent.fullName))
    val members = membersOf(owner).flatMap {
      case member if member.isMethod                   => Seq(describe(owner, member.asMethod))
      case member if member.isModule || member.isClass => linesOf(member)
      case alias                                       => Seq(s"$name.${alias.name} = ${show(alias.info.resultType)}")
    }
    s"$name: ${kindOf(owner)}" +: parents.diff(Seq("Object", "Any")).map(parent => s"$name <: $parent") ++: members
  }

  /** It has all that a subclass relies on, so that one more abstract member shows as a break. */
  private def kindOf(owner: ClassSymbol): String =
    if (owner.isModuleClass) "object"
    else {
      val isOpen = !owner.isFinal && !owner.isSealed && (owner.isTrait || membersOf(owner).exists(_.isConstructor))
      val needed = owner.info.members.filter(_.isAbstract).map(_.name.toString).toSeq.sorted
      val serial = Try(mirror.runtimeClass(owner).getDeclaredField("serialVersionUID")).map { field =>
        field.setAccessible(true)
        field.getLong(null)
      }
      (if (owner.isTrait) "trait" else "class") + words(
        owner.isCaseClass -> "case",
        isOpen -> "open",
        (isOpen && needed.nonEmpty) -> needed.mkString("needs(", ", ", ")"),
        serial.isSuccess -> s"serial(${serial.getOrElse(0L)})"
      )
    }

  /** Its own, and those of hidden parents. An override that changes nothing is covered by its parent's line. */
  private def membersOf(owner: ClassSymbol): Seq[Member] = {
    val above = owner.baseClasses.tail
    val hiddenParents =
      above.filter(parent => isHidden(parent) && !above.exists(_.asClass.baseClasses.tail.contains(parent)))
    def repeatsAParent(member: Member) = member.overrides.exists { above =>
      !isHidden(above.owner) && above.info.finalResultType =:= member.info.finalResultType
    }
    val inherited = hiddenParents.flatMap(_.info.decls).filterNot(_.isConstructor)
    (owner.info.decls.toSeq ++ inherited).filter { member =>
      val isWritten = !member.isSynthetic && member.name.toString != "$init$"
      isWritten && isVisible(member) && !(member.isConstructor && owner.isModuleClass) && !repeatsAParent(member)
    }
  }

  private def describe(owner: ClassSymbol, method: MethodSymbol): String = {
    val name = if (method.isConstructor) "new" else method.name.decodedName.toString
    val types = if (method.typeParams.isEmpty) "" else method.typeParams.map(_.name).mkString("[", ", ", "]")
    // An assignment does not name the parameter of its setter.
    def nameOf(parameter: Member) = if (name.endsWith("_=")) "value" else parameter.name.decodedName.toString
    val lists = method.paramLists.map {
      _.map(each => s"${nameOf(each)}: ${show(each.info)}${if (each.asTerm.isParamWithDefault) " = _" else ""}")
        .mkString("(", ", ", ")")
    }
    val result = if (method.isConstructor) "" else s": ${show(method.returnType)}"
    // Java calls an object's methods through static ones, which the compiler drops if the class gains their name.
    val forJava = Try(load(mirror.runtimeClass(owner).getName.stripSuffix("$")).getMethods.toSeq)
      .getOrElse(Nil)
      .filter(_.getName == method.name.encodedName.toString)
    val isRepeated = method.paramLists.flatten.exists(_.info.typeSymbol == definitions.RepeatedParamClass)
    val flags = words(
      method.isImplicit -> "implicit",
      method.isProtected -> "protected",
      (method.isFinal && !owner.isFinal) -> "final",
      (isRepeated && forJava.exists(_.isVarArgs)) -> "varargs",
      (owner.isModuleClass && !forJava.exists(each => Modifier.isStatic(each.getModifiers))) -> "not-static"
    )
    s"${short(owner.fullName)}${if (owner.isModuleClass) "." else "#"}$name$types${lists.mkString}$result$flags"
  }
}
