package tenure

import org.slf4j.LoggerFactory

/** `nBatch` counts from 1 in each epoch. It runs in the batch's scope. */
trait BatchEndCallback {
  def invoke(epoch: Int, nBatch: Int, evalMetric: EvalMetric): Unit
}

/** It runs in a scope of its own. The arrays are the model's, which go on changing. */
trait EpochEndCallback {
  def invoke(epoch: Int, symbol: Symbol, argParams: Map[String, NDArray], auxStates: Map[String, NDArray]): Unit
}

object Callback {

  /** Logs the speed and the metric after every `frequent` batches. */
  class Speedometer(val batchSize: Int, val frequent: Int = 50) extends BatchEndCallback {
    private val logger = LoggerFactory.getLogger(classOf[Speedometer])
    private var lastBatch = Int.MaxValue
    private var lastTime = 0L

    override def invoke(epoch: Int, nBatch: Int, evalMetric: EvalMetric): Unit =
      if (nBatch <= lastBatch || nBatch % frequent == 0) {
        val now = System.nanoTime()
        if (nBatch > lastBatch) {
          val speed = (nBatch - lastBatch).toDouble * batchSize * 1e9 / (now - lastTime).toDouble
          val values =
            Option(evalMetric).toSeq.flatMap(m => m.get._1.zip(m.get._2)).map { case (k, v) => f"\tTrain-$k=$v%f" }
          logger.info(f"Epoch[$epoch] Batch [$nBatch]\tSpeed: $speed%.2f samples/sec${values.mkString}")
        }
        lastBatch = nBatch
        lastTime = now
      }
  }

  /** Saves a checkpoint after every `period` epochs, numbered from 1. */
  def doCheckpoint(prefix: String, period: Int = 1): EpochEndCallback = (epoch, symbol, argParams, auxStates) =>
    if ((epoch + 1) % period == 0) Model.saveCheckpoint(prefix, epoch + 1, symbol, argParams, auxStates)
}
