package tenure.spark

import java.io.IOException
import java.util.UUID

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.Path

private[spark] object Folders {

  /** `write` makes a folder at the path that it is given, which then takes the place of `folder`.
    *
    * A failure leaves the old folder. A kill between the two renames leaves it beside its place, as `.tenure-*.old`.
    */
  def replace(folder: String, overwrite: Boolean, hadoop: Configuration)(write: String => Unit): Unit = {
    val files = new Path(folder).getFileSystem(hadoop)
    val target = files.makeQualified(new Path(folder))
    val exists = files.exists(target)
    if (exists && !overwrite)
      throw new IOException(s"Path $folder already exists. To overwrite it, use write.overwrite().save(path)")
    def rename(from: Path, to: Path): Unit =
      if (!files.rename(from, to)) throw new IOException(s"cannot rename '$from' to '$to'")

    val stem = s".tenure-${UUID.randomUUID}"
    val (fresh, old) = (new Path(target.getParent, s"$stem.tmp"), new Path(target.getParent, s"$stem.old"))
    try {
      write(fresh.toString)
      if (exists) rename(target, old)
      try rename(fresh, target)
      catch { case failure: IOException if exists => rename(old, target); throw failure }
      files.delete(old, true): Unit
    } finally files.delete(fresh, true): Unit
  }
}
