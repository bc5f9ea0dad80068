package tenure.spark

import java.nio.file.Files
import java.security.MessageDigest
import java.util.HexFormat

import scala.util.Using

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.Path

import tenure._
import tenure.infer.Predictor
import tenure.spark.Refusal.check

/** The contents of a model's two files. */
private[spark] final class Checkpoint(symbol: Array[Byte], params: Array[Byte]) extends Serializable {

  /** Equal for equal models, in whichever process they were loaded. */
  lazy val digest: String = {
    val hash = MessageDigest.getInstance("SHA-256")
    hash.update(symbol)
    HexFormat.of.formatHex(hash.digest(params))
  }

  /** With one input and one output. An empty `output` is the network's own. */
  def predictor(output: String): Predictor = ResourceScope.using() {
    val made = Predictor.fromBytes(symbol, params, Seq(output).filter(_.nonEmpty): _*)
    val (inputs, outputs) = (made.inputNames, made.outputNames)
    check(outputs.length == 1, s"the network has the outputs ${outputs.mkString(", ")}; choose one with setOutputName")
    check(
      inputs.length == 1,
      s"'${outputs.head}' needs the inputs [${inputs.mkString(", ")}]; choose an output that needs just the data " +
        "with setOutputName"
    )
    made
  }

  def save(folder: String, hadoop: Configuration): Unit =
    for ((name, bytes) <- Seq(Checkpoint.SymbolFile -> symbol, Checkpoint.ParamsFile -> params)) {
      val path = new Path(folder, name)
      Using.resource(path.getFileSystem(hadoop).create(path))(_.write(bytes))
    }
}

private[spark] object Checkpoint {
  private val SymbolFile = "network-symbol.json"
  private val ParamsFile = "network-0000.params"

  /** The runtime writes a model only to files. */
  def of(json: String, arguments: Map[String, NDArray], states: Map[String, NDArray]): Checkpoint = {
    val folder = Files.createTempDirectory("tenure-")
    val (symbol, params) = (folder.resolve(SymbolFile), folder.resolve(ParamsFile))
    try {
      Using.resource(Symbol.loadJson(json))(Model.saveCheckpoint(s"$folder/network", 0, _, arguments, states))
      new Checkpoint(Files.readAllBytes(symbol), Files.readAllBytes(params))
    } finally Seq(symbol, params, folder).foreach(Files.deleteIfExists)
  }

  def load(folder: String, hadoop: Configuration): Checkpoint = {
    def read(name: String) = {
      val path = new Path(folder, name)
      Using.resource(path.getFileSystem(hadoop).open(path))(_.readAllBytes())
    }
    val (symbol, params) = (read(SymbolFile), read(ParamsFile))
    // Loading refuses files that do not belong together. A custom operator may be registered on the executors alone.
    try Predictor.fromBytes(symbol, params).close()
    catch { case _: NotSupportedError => () }
    new Checkpoint(symbol, params)
  }
}
