package tenure

import java.io.{FileInputStream, ObjectInputStream}
import java.nio.file.{Files, Paths}

import scala.util.Using

import tenure.infer.Predictor
import tenure.io.NDArrayIter
import tenure.module.{FitParams, Module}
import tenure.nn._
import tenure.optimizer._

/** What release 1.0 wrote must open for ever. WriteFixtures.scala, beside the files, says what they hold. */
class FixtureSuite extends Checked {
  private def path(name: String) = FrozenApi.repository.resolve(s"tests/fixtures/1.0/jvm/$name").toString
  private def bytes(name: String) = Files.readAllBytes(Paths.get(path(name)))
  private def expected(name: String) = NDArray.load2Map(path("expected.params"))(name).toArray
  private def rows = NDArray.array(Array(1f, 2f, -3f, 0.5f), Shape(2, 2))

  /** Those of objects.ser, in order. */
  private def objects: Seq[AnyRef] =
    Using.resource(new ObjectInputStream(new FileInputStream(path("objects.ser"))))(in => Seq.fill(4)(in.readObject()))

  scoped("each serialized optimizer goes on from its saved state") {
    val optimizers = objects(2).asInstanceOf[Array[Optimizer]].toSeq
    val names = optimizers.map(_.getClass.getSimpleName.toLowerCase)
    assertEquals(names, Seq("sgd", "nag", "adam", "rmsprop", "adagrad", "adadelta"))
    for ((name, optimizer) <- names.zip(optimizers)) Using.resource(Optimizer.getUpdater(optimizer)) { updater =>
      val (fresh, resumed) = (vector(0, 0, 0), vector(0, 0, 0))
      updater.update(0, vector(2, -1, 1), fresh)
      updater.loadStates(path(s"$name.states"), Seq(resumed))
      updater.update(0, vector(2, -1, 1), resumed)
      assertClose(resumed.toArray, expected(name))
      assert((fresh.toArray(1) - resumed.toArray(1)).abs > 1e-3, name)
    }
  }

  scoped("a user's optimizer gets its own bytes back") {
    final class Counting extends Optimizer {
      override def createState(index: Int, weight: NDArray): AnyRef = Array[Byte](0)
      override def deserializeState(bytes: Array[Byte]): AnyRef = bytes
      override def update(index: Int, weight: NDArray, grad: NDArray, state: AnyRef): Unit =
        weight.set(state.asInstanceOf[Array[Byte]].map(_.toFloat).padTo(3, 0f)): Unit
    }
    Using.resource(Optimizer.getUpdater(new Counting)) { updater =>
      val weight = vector(1, 1, 1)
      updater.loadStates(path("counting.states"), Seq(weight))
      updater.update(0, weight, weight)
      assertValues(weight, 7, 0, 0)
    }
  }

  scoped("serialized arrays and states") {
    assertEquals(NDArray.deserialize(bytes("array.bin")), rows)
    Using.resource(new Adam()) { adam =>
      assertEquals[Any, Any](adam.deserializeState(bytes("adam-state.bin")), (vector(1, 2), vector(3, 4)))
    }
  }

  scoped("serialized values, initializers and errors") {
    assertEquals(
      objects(0).asInstanceOf[Array[AnyRef]].toSeq,
      Seq[AnyRef](Shape(2, 3), Context.gpu(1), DType.Int64, DataDesc("x", Shape(4), DType.UInt8, "N"))
    )
    def drawn(initializer: Initializer, name: String) = {
      val array = NDArray.zeros(2, 3)
      Random.seed(1)
      initializer(s"${name}_weight", array)
      array
    }
    val initializers = Seq(new Uniform(0.5f), new Normal(2), new Xavier("gaussian", "in", 2), new Constant(3))
    for ((name, initializer) <- Seq("uniform", "normal", "xavier", "constant").zip(initializers))
      assertEquals(drawn(objects(1).asInstanceOf[Initializer], name), drawn(initializer, name))
    assertEquals(objects(3).asInstanceOf[FileNotFoundError].getMessage, "no such file")
  }

  scoped("a module's checkpoint predicts and resumes") {
    // One step of 0.1 from 0.5, with the mean gradients (4.625, 0.3125) and -0.875.
    val (weight, bias) = (Seq(0.0375f, 0.46875f), 0.5875f)
    assertValues(FeedForward.load(path("module"), 1).getArgParams("line_weight"), weight: _*)
    assertValues(Predictor.load(path("module"), 1).run(NDArray.zeros(1, 2)).head, bias)
    val module = Module.loadCheckpoint(path("module"), 1, loadOptimizerStates = true)
    val options = new FitParams().setOptimizer(new SGD(0.1f, 0.9f, 0f)).setEvalMetric(new MSE)
    module.fit(new NDArrayIter(Array(rows), Array(vector(1, 2)), 2), fitParams = options)
    assertClose(module.getParams._1("line_weight").toArray, expected("module"))
  }

  scoped("layers load, their export predicts, and their trainer resumes") {
    val net = new Sequential(new BatchNorm, new Dense(3, "tanh"), new Dense(1))
    val trainer = new Trainer(net, new Adam(0.1f))
    net.loadParameters(path("layers.params"))
    trainer.loadStates(path("layers.states"))
    assertClose(net(rows).toArray, expected("layers"))
    assertClose(Predictor.load(path("exported"), 0).run(rows).head.toArray, expected("layers"))
    Autograd.record(Loss.l2(net(rows), vector(1, 2))).backward()
    trainer.step(2)
    assertClose(net(rows).toArray, expected("trainer"))
  }
}
