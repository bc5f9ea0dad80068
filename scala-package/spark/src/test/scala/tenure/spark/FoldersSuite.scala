package tenure.spark

import java.io.IOException
import java.nio.file.{Files, Paths}

import org.apache.commons.io.FileUtils
import org.apache.hadoop.conf.Configuration

class FoldersSuite extends munit.FunSuite {
  test("a folder is replaced as a whole, or stays as it was") {
    val parent = Files.createTempDirectory("tenure")
    val folder = parent.resolve("model")
    def save(text: String, overwrite: Boolean)(afterwards: => Unit) =
      Folders.replace(folder.toString, overwrite, new Configuration) { path =>
        val fresh = Files.createDirectory(Paths.get(new org.apache.hadoop.fs.Path(path).toUri))
        Files.writeString(fresh.resolve("file"), text)
        afterwards
      }
    def contents = (parent.toFile.list().toSeq, Files.readString(folder.resolve("file")))
    try {
      save("old", overwrite = false)(())
      intercept[IOException](save("new", overwrite = false)(()))
      intercept[IOException](save("new", overwrite = true)(throw new IOException("the disk is full")))
      assertEquals(contents, (Seq("model"), "old"))
      save("new", overwrite = true)(())
      assertEquals(contents, (Seq("model"), "new"))
    } finally FileUtils.deleteDirectory(parent.toFile)
  }
}
