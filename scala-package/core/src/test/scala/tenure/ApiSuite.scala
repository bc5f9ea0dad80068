package tenure

import java.nio.file.Files

import scala.jdk.CollectionConverters._

class ApiSuite extends Checked {
  private lazy val api = PublicApi.around(classOf[NDArray])

  test("the public API is that of api/jvm.txt") {
    FrozenApi.check(FrozenApi.repository.resolve("api/jvm.txt"), api)
  }

  test("it goes by Scala's visibility") {
    val public = Seq("NDArray#+(other: Double): NDArray", "nn.Layer#forward(x: NDArray): NDArray protected")
    for (line <- public) assert(api(line), line)
    for (hidden <- Seq("Tn", "Cell", "NDArrayBase", "NDArray#info", "NDArray#new", "Optimizer.Step"))
      assertEquals(api.filter(_.startsWith(hidden)), Set.empty[String])
  }

  test("every class that Java can serialize has a fixed serial number") {
    val classes = api.collect { case s"$name <: java.io.Serializable" => name }
    assert(classes("optimizer.Adam"))
    for (name <- classes) assert(api.exists(line => line.startsWith(s"$name: class") && line.contains("serial(")), name)
  }

  /** The list after the check. */
  private def checked(listed: Seq[String], present: Seq[String], adds: Boolean = false): Seq[String] = inFolder {
    folder =>
      val file = Files.write(folder.resolve("api.txt"), listed.asJava)
      FrozenApi.check(file, present.toSet, adds)
      Files.readAllLines(file).asScala.toSeq
  }

  test("a line that is gone fails, even when rewriting, and one that is new fails until it is added") {
    val all = PublicApi.of("tenure.Shape").distinct.sorted
    assertEquals(checked(all, all), all)
    for (adds <- Seq(false, true)) fails[munit.FailException](s"is gone:\n${all.head}")(checked(all, all.tail, adds))
    fails[munit.FailException](s"TENURE_TEST_REWRITE=1:\n${all.head}")(checked(all.tail, all))
    assertEquals(checked(all.tail, all, adds = true), all)
  }

  test("a method may gain a last parameter with a default, if its old form stays") {
    val (old, kept) = ("A.f(x: Int = _): Int", "A.f(x: Int): Int")
    val (atTheEnd, inFront) = ("A.f(x: Int = _, y: Int = _): Int", "A.f(y: Int = _, x: Int = _): Int")
    assertEquals(checked(Seq(old), Seq(kept, atTheEnd), adds = true), Seq(old, atTheEnd, kept))
    for (broken <- Seq(Seq(atTheEnd), Seq(kept), Seq(kept, inFront)))
      fails[munit.FailException]("is gone")(checked(Seq(old), broken, adds = true))
  }
}
