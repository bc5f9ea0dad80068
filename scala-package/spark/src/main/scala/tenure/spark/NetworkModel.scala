package tenure.spark

import org.apache.spark.SparkContext
import org.apache.spark.broadcast.Broadcast
import org.apache.spark.ml.Model
import org.apache.spark.ml.param.ParamMap
import org.apache.spark.ml.util.{DefaultParamsReadable, DefaultParamsWritable, MLReadable, MLReader, MLWriter}
import org.apache.spark.sql.types.StructType
import org.apache.spark.sql.{DataFrame, Dataset, Encoders, functions}

/** A trained network. It holds no native memory: each executor loads one predictor, which its tasks share. */
final class NetworkModel private[spark] (override val uid: String)
    extends Model[NetworkModel]
    with NetworkParams
    with DefaultParamsWritable {

  /** Spark's reader makes a model from its uid alone, so this is set afterwards. */
  private var checkpoint: Checkpoint = _
  @transient private var shared: (SparkContext, Broadcast[Checkpoint]) = _

  private[spark] def holding(trained: Checkpoint): NetworkModel = { checkpoint = trained; this }

  /** Spark removes the broadcast once this model and its DataFrames are unreachable. */
  private def broadcastIn(context: SparkContext): Broadcast[Checkpoint] = synchronized {
    if (shared == null || (shared._1 ne context)) shared = (context, context.broadcast(checkpoint))
    shared._2
  }

  def setFeaturesCol(name: String): this.type = set(featuresCol, name)
  def setBatchSize(rows: Int): this.type = set(batchSize, rows)
  def setOutputName(node: String): this.type = set(outputName, node)

  /** For the network's output, as a flat Vector. */
  def setOutputCol(name: String): this.type = set(outputCol, name)

  /** For the output's only value, or else the index of its largest. An empty name leaves the column out. */
  def setPredictionCol(name: String): this.type = set(predictionCol, name)

  override def transformSchema(schema: StructType): StructType = scoredSchema(schema)

  override def transform(dataset: Dataset[_]): DataFrame = {
    val schema = transformSchema(dataset.schema)
    val scoring = new Scoring(
      broadcastIn(dataset.sparkSession.sparkContext),
      getOutputName,
      getFeaturesCol,
      schema.fieldIndex(getFeaturesCol),
      getSampleShape,
      getBatchSize,
      getPredictionCol.nonEmpty
    )
    // The columns get their metadata back by position, because their names may repeat.
    val positions = schema.indices.map(index => s"_$index")
    val columns = positions.lazyZip(schema).map((place, field) => functions.col(place).as(field.name, field.metadata))
    dataset.toDF().mapPartitions(scoring)(Encoders.row(schema)).toDF(positions: _*).select(columns: _*)
  }

  override def copy(extra: ParamMap): NetworkModel =
    copyValues(new NetworkModel(uid).holding(checkpoint), extra).setParent(parent)

  override def write: MLWriter = {
    val paramsWriter = super.write
    new MLWriter {
      // Spark's own would delete the old folder before it writes the new one.
      override def save(path: String): Unit =
        Folders.replace(path, shouldOverwrite, sc.hadoopConfiguration)(saveImpl)

      override protected def saveImpl(path: String): Unit = {
        paramsWriter.session(sparkSession).save(path)
        checkpoint.save(path, sc.hadoopConfiguration)
      }
    }
  }
}

object NetworkModel extends MLReadable[NetworkModel] {
  override def read: MLReader[NetworkModel] = new MLReader[NetworkModel] {
    override def load(path: String): NetworkModel =
      new DefaultParamsReadable[AnyRef] {}.read.session(sparkSession).load(path) match {
        case model: NetworkModel => model.holding(Checkpoint.load(path, sc.hadoopConfiguration))
        case other               => Refusal.refuse(s"'$path' holds a ${other.getClass.getName}, not a NetworkModel")
      }
  }

  override def load(path: String): NetworkModel = super.load(path)
}
