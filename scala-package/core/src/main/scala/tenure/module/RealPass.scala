package tenure.module

import tenure._

/** The backward pass of a padded batch, in which the padding has no part. */
private[module] object RealPass {

  /** Runs the real samples forward and backward, into the executor's gradients. If the symbol fixes the batch size,
    * they repeat to fill it. The executor's inputs and outputs stay as they are.
    *
    * @return
    *   the outputs without the padding, in the open scope, and how many samples the gradients are the sum of
    */
  def run(
      executor: Executor,
      symbol: Symbol,
      padding: Padding,
      inputs: Seq[DataDesc],
      parameters: Map[String, NDArray],
      addsGradients: Boolean
  ): (IndexedSeq[NDArray], Int) = {
    val smaller = padding.without(executor, symbol, inputs, parameters)
    val (other, arrays) = smaller.getOrElse(
      (
        executor.reshape(partialShaping = false, allowUpSizing = false, Map.empty[String, Shape]),
        inputs.map(desc => desc.name -> padding.refill(executor.argDict(desc.name), desc.batchAxis))
      )
    )
    // The two executors share the memory of their inputs, and of those inputs' gradients.
    val kept = inputs.map(desc => executor.argDict(desc.name)).map(array => array -> array.copy())
    val gradients = inputs.flatMap(desc => executor.gradDict.get(desc.name).map((desc, _)))
    val sums = gradients.map { case (_, gradient) => Option.when(addsGradients)(gradient.copy()) }
    try {
      other.forward(isTrain = true, arrays: _*)
      gradients.foreach(_._2.set(0.0))
      other.backward()
    } finally for ((array, values) <- kept) values.copyTo(array)
    for (((desc, gradient), sum) <- gradients.zip(sums)) {
      val values = withZerosForPadding(other.gradDict(desc.name), desc, padding)
      sum.fold(values)(_ + values).copyTo(gradient)
    }
    val outputs = other.outputs.toVector
    if (smaller.nonEmpty) (outputs.map(_.detach()), padding.real) else (outputs.map(padding.cut), padding.size)
  }

  private def withZerosForPadding(gradient: NDArray, desc: DataDesc, padding: Padding): NDArray = {
    val axis = desc.batchAxis
    if (!desc.shape.toVector.lift(axis).contains(padding.size)) gradient.copy()
    else {
      val real = Operation("slice_axis")(gradient)("axis" -> axis, "begin" -> 0, "end" -> padding.real)
      val rest = Shape(desc.shape.toVector.updated(axis, padding.size - padding.real))
      Operation("Concat")(real, NDArray.zeros(rest, gradient.context, gradient.dtype))("dim" -> axis)
    }
  }
}
