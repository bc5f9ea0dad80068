import java.nio.file.{Files, Paths}
import java.util.concurrent.Executors

import scala.collection.mutable
import scala.concurrent.duration.Duration
import scala.concurrent.{Await, ExecutionContext, ExecutionContextExecutorService, Future}

import tenure._
import tenure.infer.Predictor
import tenure.nn._
import tenure.optimizer.Adam

/** A user's whole job, with layers: train on a CSV file, stop, resume, serve, and find a leak. Usage: Job FOLDER */
object Job {
  private val BatchSize = 20
  private val Epochs = 8

  private val points = {
    val random = new scala.util.Random(1)
    Vector.fill(400)(Array.fill(2)(random.nextFloat() * 2 - 1))
  }

  private def kindOf(point: Array[Float]): Int = if (point(0) * point(1) > 0) 1 else 0

  private def writeTables(folder: String): Unit = {
    Files.createDirectories(Paths.get(folder))
    Files.writeString(Paths.get(folder, "points.csv"), points.map(_.mkString(",")).mkString("x,y\n", "\n", "\n"))
    Files.writeString(Paths.get(folder, "classes.csv"), points.map(kindOf).mkString("class\n", "\n", "\n")): Unit
  }

  /** Goes on from the checkpoint `name`, unless `from` is 0, and saves it again. */
  private def train(folder: String, name: String, from: Int, until: Int): Unit = ResourceScope.using() {
    val net = new Sequential(new Dense(32, "relu"), new Dropout(0.1f), new Dense(2))
    val trainer = new Trainer(net, new Adam(0.02f))
    if (from > 0) {
      net.loadParameters(s"$folder/$name.params")
      trainer.loadStates(s"$folder/$name.states")
    }
    for (epoch <- from until until) ResourceScope.using() {
      Random.seed(epoch)
      val files = Map("data_csv" -> s"$folder/points.csv", "label_csv" -> s"$folder/classes.csv")
      val options = Map("data_shape" -> "(2)", "batch_size" -> s"$BatchSize", "shuffle" -> "true", "seed" -> s"$epoch")
      val batches = IO.CSVIter(files ++ options)
      while (batches.hasNext) ResourceScope.using() {
        val batch = batches.next()
        Autograd.record(Loss.softmaxCrossEntropy(net(batch.data(0)), batch.label(0))).backward()
        trainer.step(BatchSize)
      }
    }
    net.saveParameters(s"$folder/$name.params")
    trainer.saveStates(s"$folder/$name.states")
    net.exportModel(s"$folder/$name", NDArray.zeros(1, 2))
  }

  private def checkResuming(folder: String): Unit = ResourceScope.using() {
    def weightsOf(name: String) = NDArray.load2Map(s"$folder/$name.params")
    train(folder, "whole", 0, Epochs)
    train(folder, "resumed", 0, Epochs / 2)
    assert(weightsOf("resumed") != weightsOf("whole"), "the later epochs changed nothing")
    train(folder, "resumed", Epochs / 2, Epochs)
    assert(weightsOf("resumed") == weightsOf("whole"), "the resumed run differs from the uninterrupted one")
  }

  private def checkServing(predictor: Predictor): Unit = {
    def scoresOf(point: Array[Float]) =
      ResourceScope.using()(predictor.run(NDArray.array(point, Shape(1, 2))).head.toArray).toSeq
    val alone = points.map(scoresOf)
    val right = points.zip(alone).count { case (point, scores) => scores.indexOf(scores.max) == kindOf(point) }
    assert(right > 0.9 * points.length, s"only $right of ${points.length} answers are right")

    implicit val pool: ExecutionContextExecutorService =
      ExecutionContext.fromExecutorService(Executors.newFixedThreadPool(4))
    val served =
      try Await.result(Future.traverse(points)(point => Future(scoresOf(point))), Duration.Inf)
      finally pool.shutdown()
    assert(served == alone, "four threads answer differently from one")
  }

  private def checkFindingALeak(predictor: Predictor): Unit = ResourceScope.using() {
    val history = mutable.Buffer.empty[NDArray]
    val (input, line) = (NDArray.ones(1, 2), new Throwable().getStackTrace()(0).getLineNumber + 1)
    def answer(): Unit = history += predictor.run(input).head
    val report =
      try { Memory.leakCheck((1 to 5).foreach(_ => answer())); "no leak" }
      catch { case leak: LeakError => leak.getMessage }
    assert(report.contains("5 handles") && report.contains(s"Job.scala:$line"), report)
    Memory.leakCheck(ResourceScope.using()(answer()))
  }

  def main(args: Array[String]): Unit = {
    require(args.length == 1, "usage: Job FOLDER")
    writeTables(args(0))
    checkResuming(args(0))
    ResourceScope.using() {
      val predictor = Predictor.load(s"${args(0)}/resumed", 0)
      checkServing(predictor)
      checkFindingALeak(predictor)
    }
    NDArray.waitall()
    assert(Memory.stats().liveHandles == 0 && Memory.stats().liveBytes == 0, Memory.stats())
    println("job done")
  }
}
