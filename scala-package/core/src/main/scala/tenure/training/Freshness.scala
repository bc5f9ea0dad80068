package tenure

/** A step uses this batch's gradient, once, or throws. The runtime keeps that record on each gradient.
  *
  * Both checks wait for the arrays, and throw if the work that was to compute a gradient has failed.
  */
private[tenure] object Freshness {

  /** For each weight, whether a backward pass has reached its gradient since a step last used that. Null `gradients`
    * means the attached ones.
    */
  def areNew(weights: Seq[NDArray], gradients: Seq[NDArray] = null): IndexedSeq[Boolean] = {
    val flags = new Array[Int](weights.length)
    if (flags.nonEmpty) withHandles(weights, gradients)(Tn.GradientsCheck(ThreadState.call, _, _, _, flags))
    flags.toIndexedSeq.map(_ != 0)
  }

  /** Runs `step`, unless an attached gradient has been applied to its weight and has had no new values since. */
  def once(weights: Seq[NDArray], gradients: Seq[NDArray])(step: => Unit): Unit = {
    withHandles(weights, gradients)(Tn.GradientsCheck(ThreadState.call, _, _, _, null))
    step
    markUsed(weights, gradients)
  }

  def markUsed(weights: Seq[NDArray], gradients: Seq[NDArray]): Unit =
    withHandles(weights, gradients)(Tn.GradientsMarkUsed(ThreadState.call, _, _, _))

  private def withHandles(weights: Seq[NDArray], gradients: Seq[NDArray])(
      call: (Array[Long], Array[Long], Long) => Unit
  ): Unit = NativeResource.useAll(weights) { handles =>
    if (gradients == null) call(handles, null, handles.length.toLong)
    else NativeResource.useAll(gradients)(call(handles, _, handles.length.toLong))
  }
}
