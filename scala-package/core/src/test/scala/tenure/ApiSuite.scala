package tenure

class ApiSuite extends Checked {
  private lazy val api = PublicApi.around(classOf[NDArray])

  test("programs that use the lines of api/jvm.txt still compile") {
    FrozenApi.check("jvm.txt", api)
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

  private def assertBreaks(listed: Seq[String], present: String*): Unit =
    assertEquals(FrozenApi.broken(listed, (listed.init ++ present).toSet), Seq(listed.last))

  private def assertKeeps(listed: Seq[String], present: String*): Unit =
    assertEquals(FrozenApi.broken(listed, (listed.init ++ present).toSet), Nil)

  test("a line that is gone fails, and one that is new needs no listing") {
    val all = PublicApi.of("tenure.Shape").distinct
    assertEquals(FrozenApi.broken(all.tail, all.toSet), Nil)
    for (line <- all) assertEquals(FrozenApi.broken(all, all.toSet - line), Seq(line))
  }

  test("a method for Scala alone may gain defaults, and last parameters that have them") {
    val listed = Seq("A.f(x: Int, y: Option[Int] = _): Int")
    assertKeeps(listed, "A.f(x: Int = _, y: Option[Int] = _): Int")
    assertKeeps(listed, "A.f(x: Int, y: Option[Int] = _, z: (Int, Int) = _, w: Int = _): Int")
    assertBreaks(listed, "A.f(x: Int, y: Option[Int]): Int")
    assertBreaks(listed, "A.f(x: Int, renamed: Option[Int] = _): Int")
    assertBreaks(listed, "A.f(x: Int, z: Int = _, y: Option[Int] = _): Int")
    assertBreaks(listed, "A.f(x: Int, y: Option[Int] = _, z: Int): Int")
    assertBreaks(listed, "A.f(x: Int, y: Option[Int] = _): Long")
  }

  test("a method that Java calls, a subclass overrides or a pattern matches gains no parameter") {
    assertBreaks(Seq("A.f(x: Int): Seq[Int]"), "A.f(x: Int, y: Int = _): Seq[Int]")
    assertBreaks(Seq("A.f(x: java.util.List[A]): A"), "A.f(x: java.util.List[A], y: Int = _): A")
    assertBreaks(Seq("A: class open", "A#f(x: Seq[A]): A"), "A#f(x: Seq[A], y: Int = _): A")
    assertKeeps(Seq("A: class", "A#f(x: Seq[A]): A"), "A#f(x: Seq[A], y: Int = _): A")
    assertBreaks(Seq("A: class case", "A#new(x: Seq[A])"), "A#new(x: Seq[A], y: Int = _)")
    assertKeeps(Seq("A: class open", "A#new(x: Seq[A])"), "A#new(x: Seq[A], y: Int = _)")
  }

  test("a method may move to a parent, and a class may ask less of its subclasses") {
    assertKeeps(Seq("A#f: Int"), "A <: B", "B#f: Int")
    assertBreaks(Seq("A#f: Int"), "C <: B", "B#f: Int")
    assertBreaks(Seq("A#new()"), "A <: B", "B#new()")
    assertKeeps(Seq("A: class"), "A: class open needs(f)")
    assertKeeps(Seq("A: class open needs(f, g)"), "A: class open needs(g)")
    assertBreaks(Seq("A: class open needs(f)"), "A: class open needs(f, g)")
    assertBreaks(Seq("A: class open"), "A: class")
    assertBreaks(Seq("A: class serial(1)"), "A: class serial(2)")
  }
}
