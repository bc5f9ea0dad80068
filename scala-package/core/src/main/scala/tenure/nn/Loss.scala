package tenure.nn

import tenure._

/** Each returns one value for each sample, as Gluon's losses do, and leaves no other array behind. */
object Loss {

  /** `scores` has the classes on its last axis, and `label` their indices, from 0. Any other label is an error. */
  def softmaxCrossEntropy(scores: NDArray, label: NDArray): NDArray =
    perSample(-Operation("_pick_label")(Operation("log_softmax")(scores)(), label)())

  /** `scores` are before the sigmoid. A label that is not from 0 to 1 is an error. */
  def sigmoidCrossEntropy(scores: NDArray, label: NDArray): NDArray = perSample {
    val positive = paired(label, scores, "probability")
    // A class of weight 0 adds nothing, even where its term is infinite.
    def term(x: NDArray, weight: NDArray) = Operation("_weigh")(Activation.of("softrelu", x), weight)()
    term(-scores, positive) + term(scores, -positive + 1)
  }

  /** Half the squared difference. */
  def l2(pred: NDArray, label: NDArray): NDArray = ofErrors(pred, label)(Operation("square")(_)() * 0.5)

  def l1(pred: NDArray, label: NDArray): NDArray = ofErrors(pred, label)(Operation("abs")(_)())

  /** Half precision is computed in float32, where no term overflows on the way to a mean that fits. */
  private def ofErrors(pred: NDArray, label: NDArray)(terms: NDArray => NDArray): NDArray = ResourceScope.using() {
    val labels = paired(label, pred)
    if (pred.dtype != DType.Float16 && pred.dtype != DType.BFloat16) perSample(terms(pred - labels))
    else perSample(terms(pred.asType(DType.Float32) - labels.asType(DType.Float32))).asType(pred.dtype)
  }

  /** The labels, checked, in the shape of the predictions. */
  private def paired(label: NDArray, pred: NDArray, kind: String = "real"): NDArray =
    Operation("_labels_for")(label, pred)("kind" -> kind)

  private def perSample(terms: => NDArray): NDArray = ResourceScope.using() {
    val all = terms
    if (all.shape.length == 1) all else Operation("mean")(all)("axis" -> 0, "exclude" -> true)
  }
}
