package tenure

import java.nio.file.Files

class DataFilesSuite extends Checked {
  scoped("a table without labels is neither trained on nor scored") {
    inFolder { folder =>
      val file = Files.writeString(folder.resolve("x.csv"), "0.5,1.5\n2.5,0.25\n")
      val rows = IO.CSVIter(Map("data_csv" -> s"$file", "data_shape" -> "2", "batch_size" -> "2"))
      val model = new module.Module(Symbol.api.SoftmaxOutput(Some(Symbol.Variable("data")), name = "softmax"))
      fails[ArgumentError]("has no labels")(model.fit(rows))
      fails[ArgumentError]("has no labels")(model.score(rows, new Accuracy))
      fails[ArgumentError]("has no labels")(model.fit(new io.ResizeIter(rows, 2)))
      model.bind(rows.provideDataDesc, Some(rows.provideLabelDesc), forceRebind = true)
      model.initParams()
      rows.reset()
      fails[ArgumentError]("has no labels")(model.forwardBackward(rows.next()))
    }
  }

  scoped("a pass goes on after a bad picture") {
    inFolder { folder =>
      val ants = Files.createDirectories(folder.resolve("ant"))
      Files.writeString(ants.resolve("1.png"), "not found")
      Files.copy(FrozenApi.repository.resolve("tests/fuzz/corpus/picture/good-palette.png"), ants.resolve("2.png"))
      val pictures =
        IO.ImageFolderIter(Map("path_root" -> s"$folder", "data_shape" -> "(3, 5, 7)", "batch_size" -> "1"))
      fails[BadFileError]("1.png")(pictures.next())
      assertEquals(pictures.map(_.data(0).shape).toList, List(Shape(1, 3, 5, 7)))
    }
  }

  scoped("options settle a table's doubtful lines, and a changed table gives no values") {
    inFolder { folder =>
      val file = Files.writeString(folder.resolve("x.csv"), "0,1\n0.5,16777217\n3.5,2\n4,16777219\n")
      val table = Map("data_csv" -> s"$file", "data_shape" -> "1", "label_columns" -> "(1, 2)", "batch_size" -> "2")
      fails[BadFileError]("header=true")(IO.CSVIter(table))
      fails[BadFileError]("skip_footer=1")(IO.CSVIter(table + ("header" -> "true")))
      val trimmed = table ++ Map("header" -> "true", "skip_footer" -> "1")
      fails[BadFileError]("line 2, column 2: float32 would round")(IO.CSVIter(trimmed))
      val rows = IO.CSVIter(trimmed + ("label_dtype" -> "int32"))
      val batch = rows.next()
      assertEquals(batch.data(0).toArray.toSeq, Seq(0.5f, 3.5f))
      assertEquals(batch.label(0).toIntArray.toSeq, Seq(16777217, 2))
      Files.writeString(file, Files.readString(file).replace("3.5", "4.5"))
      rows.reset()
      fails[BadFileError]("changed after it was opened")(rows.next())
    }
  }

  scoped("a class's folder gives pictures of every format, and what archives leave is no class") {
    inFolder { folder =>
      val corpus = FrozenApi.repository.resolve("tests/fuzz/corpus/picture")
      for {
        parent <- Seq("__MACOSX", "ant", "bee/inner")
        name <- Seq("alpha.tif", "inks.jpg", "palette.png", "runs.bmp", "turned.webp")
      } Files.copy(corpus.resolve(s"good-$name"), Files.createDirectories(folder.resolve(parent)).resolve(name))
      val pictures =
        IO.ImageFolderIter(Map("path_root" -> s"$folder", "data_shape" -> "(3, 5, 7)", "batch_size" -> "10"))
      val batch = pictures.next()
      assertEquals(batch.label(0).toIntArray.mkString, "0000011111")
      assertEquals(batch.data(0).toIntArray.take(35).toSeq, (0 until 105 by 3).toSeq) // The red of the TIFF.
      assert(!pictures.hasNext)
    }
  }
}
