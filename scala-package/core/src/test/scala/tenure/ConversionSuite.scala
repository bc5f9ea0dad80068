package tenure

import tenure.infer.Predictor
import tenure.nn._

/** Values that reach an array of another type, and parameter files that reach a layer. */
class ConversionSuite extends Checked {
  private def doubles(values: Double*) = NDArray.array(values.toArray, Shape(values.length))
  private def asFloats = Symbol.api.Cast(Some(Symbol.Variable("data")), "float32")
  private val bytes = Vector(DataDesc("data", Shape(1), DType.UInt8, "N"))

  scoped("set does not turn a finite number into infinity") {
    val half = vector(1).asType(DType.Float16)
    fails[ArgumentError]("float16 cannot hold")(half.set(Array(70000f)))
    fails[ArgumentError]("float16 cannot hold")(half.set(Array(70000)))
    fails[ArgumentError]("float32 cannot hold")(vector(1).set(Array(1e300)))
    assertValues(half, 1)
    assertEquals(half.set(Array(-1e9f)).toScalar, Float.NegativeInfinity)
  }

  scoped("executors and modules convert an input only if its values survive") {
    val executor = asFloats.simpleBind(Context.cpu(), "null", bytes)
    val model = new module.Module(asFloats, labelNames = null)
    model.bind(bytes, forTraining = false)
    model.initParams()
    for (misfit <- Seq(257f, -1f, 0.5f)) {
      fails[ArgumentError]("'data' is bound with another type")(executor.forward(false, "data" -> vector(misfit)))
      fails[ArgumentError]("uint8 cannot hold")(model.predict(new DataBatch.Builder().setData(vector(misfit)).build()))
    }
    executor.forward(false, "data" -> vector(255))
    assertValues(executor.outputs(0), 255)
    assertValues(model.predict(new DataBatch.Builder().setData(vector(7)).build()).head, 7)
  }

  scoped("so does a predictor with descriptors") {
    inFolder { folder =>
      new Embedding(3, 1, new Constant(5)).exportModel(s"$folder/net", vector(1))
      val predictor = new Predictor(s"$folder/net", bytes)
      fails[ArgumentError]("uint8 cannot hold")(predictor.predict(Vector(Array(257f))))
      assertEquals(predictor.predict(Vector(Array(1f))).head.toSeq, Seq(5f))
    }
  }

  scoped("a parameter file whose values overflow changes nothing") {
    inFolder { folder =>
      val layer = new Dense(1, initializer = new Constant(2))
      layer(normal(1, 1))
      NDArray.save(s"$folder/wide.params", Map("weight" -> doubles(3).reshape(Shape(1, 1)), "bias" -> doubles(1e300)))
      fails[ArgumentError]("'bias' has another type in")(layer.loadParameters(s"$folder/wide.params"))
      assertValues(layer.parameters("weight").data, 2)
    }
  }

  scoped("a layer that has not run takes a file's arrays without a copy, and blames the file if they do not fit") {
    inFolder { folder =>
      val file = s"$folder/net.params"
      NDArray.save(file, Map("weight" -> normal(256, 256)))
      val layer = new Dense(5, useBias = false)
      val before = live()._2
      Memory.resetPeak()
      layer.loadParameters(file)
      assert(Memory.stats().peakBytes - before < 2.5 * 256 * 256 * 4, "more than the weights and their gradient")
      fails[ArgumentError](s"'weight' in '$file' has shape (256,256)")(layer(normal(1, 256)))
    }
  }

  scoped("a network loads what it exported") {
    inFolder { folder =>
      def network() = {
        val shared = new Dense(2)
        new Sequential(shared, new BatchNorm, shared)
      }
      val (first, second, x) = (network(), network(), normal(4, 2))
      Autograd.trainMode(first(x))
      first.exportModel(s"$folder/net", x)
      second.loadParameters(s"$folder/net-0000.params")
      assertEquals(second(x), first(x))
    }
  }

  scoped("an exported slice refuses too few rows, as the layer does") {
    inFolder { folder =>
      val layer = new Layer { override protected def forward(x: NDArray): NDArray = x.slice(1, 3) }
      layer.exportModel(s"$folder/net", vector(1, 2, 3))
      val predictor = Predictor.load(s"$folder/net", 0)
      assertValues(predictor.run(vector(5, 6, 7, 8)).head, 6, 7)
      fails[ArgumentError]("does not fit an axis of size 2")(predictor.run(vector(5, 6)))
    }
  }
}
