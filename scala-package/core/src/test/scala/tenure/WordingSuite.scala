package tenure

import tenure.nn._
import tenure.optimizer.Adam

class WordingSuite extends Checked {
  private def recorded(compute: NDArray => NDArray) = {
    val x = vector(1, 2)
    x.attachGrad()
    (x, Autograd.record(compute(x)))
  }

  private def integers = NDArray.fromInts(Array(1, 2), Shape(2))

  private val mistakes = Seq[(String, () => Any)](
    "retainGraph" -> (() => { val y = recorded(_ * 2)._2; y.backward(); y.backward() }),
    "gradient of power with a number" -> (() => { val (x, y) = recorded(_ ** 3); x.set(0); y.backward() }),
    "Xavier" -> (() => new Xavier()("a_weight", vector(1, 2))),
    "Xavier" -> (() => new Xavier("normal")("a_weight", NDArray.zeros(2, 2))),
    "Random.uniform" -> (() => Random.uniform(0, 1, out = integers)),
    "Random.normal" -> (() => Random.normal(0, -1, Shape(2)).toArray),
    "filling an array" -> (() => NDArray.zeros(-2, 3)),
    "copyTo" -> (() => vector(1, 2).copyTo(vector(1, 2, 3))),
    "mul with a number" -> (() => (integers * 0.5).toArray),
    "div with a number" -> (() => (integers / 0).toArray),
    "plus" -> (() => (Symbol.Variable("a") + Symbol.Variable("b")).inferShape(Map("a" -> Shape(2), "b" -> Shape(3)))),
    "the optimizer's update" -> (() => new Adam().update(0, vector(1), vector(1, 2), (vector(0), vector(0)))),
    "7" -> (() => new Embedding(3, 2)(vector(7)).toArray),
    "softmax cross-entropy: label 3" -> (() => Loss.softmaxCrossEntropy(NDArray.zeros(1, 3), vector(3)).toArray),
    "a loss or metric: label -1" -> (() => Loss.sigmoidCrossEntropy(vector(0), vector(-1)).toArray),
    "being exported" -> (() =>
      inFolder { folder =>
        val reading = new Layer { override def forward(x: NDArray): NDArray = x * x.toArray.head.toDouble }
        reading.exportModel(s"$folder/net", vector(1))
      }
    )
  )

  for (((part, mistake), index) <- mistakes.zipWithIndex)
    scoped(s"mistake $index is told in the JVM's words, with '$part'") {
      val message = intercept[TenureError](mistake()).getMessage
      assert(message.contains(part), message)
      assertEquals("""(?<![\w'])_[a-z]\w*|retain_graph|hybridize|True|False""".r.findFirstIn(message), None, message)
    }

  test("names and paths of the program's own stay as they are") {
    for (message <- Seq("'_private' has no value", "cannot read '/data/_full: a'", "dot '_plus0': no"))
      assertEquals(Wording.of(message), message)
  }
}
