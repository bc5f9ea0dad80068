package tenure

/** Records operators on this thread, and differentiates them.
  *
  * {{{
  * x.attachGrad()
  * Autograd.record(x * x).backward()
  * x.grad
  * }}}
  */
object Autograd {
  private val Recording = TnConstants.TN_MODE_RECORDING.toLong
  private val Training = TnConstants.TN_MODE_TRAINING.toLong

  def isRecording: Boolean = (ThreadState().modes & Recording) != 0
  def isTraining: Boolean = (ThreadState().modes & Training) != 0

  /** Records `body`, in training mode. */
  def record[A](body: => A): A = ThreadState().withModes(Recording | Training)(body)

  /** Does not record `body`, and runs it in prediction mode. */
  def pause[A](body: => A): A = ThreadState().withModes(0)(body)

  /** In training mode, dropout drops and batch normalisation uses the batch's statistics. */
  def trainMode[A](body: => A): A = ThreadState().withModes(ThreadState().modes | Training)(body)
  def predictMode[A](body: => A): A = ThreadState().withModes(ThreadState().modes & ~Training)(body)

  /** `record` and `pause`, for Java's try-with-resources. */
  def recording(): Mode = new Mode(Recording | Training)
  def paused(): Mode = new Mode(0)

  /** It holds for the thread that made it, until that closes it, or until the end of the `record` or `pause` block in
    * which it was made. Of several that are open the latest holds, in whatever order they are closed.
    */
  final class Mode private[Autograd] (modes: Long) extends AutoCloseable {
    private val thread = ThreadState()
    private val opened = thread.openModes(modes)

    override def close(): Unit = if (!opened.isClosed) {
      if (ThreadState() ne thread) throw new StateError("an Autograd mode must be closed by the thread that made it")
      thread.closeModes(opened)
    }
  }

  /** Writes or adds to the attached gradients, and frees the recording unless `retainGraph`. `headGrads` are ones by
    * default.
    */
  def backward(heads: Seq[NDArray], headGrads: Seq[NDArray] = Nil, retainGraph: Boolean = false): Unit =
    withHeads(heads, headGrads)(Tn.Backward(ThreadState().callIn(null), _, _, heads.length.toLong, flags(retainGraph)))

  /** A new array for the gradient of each variable; the attached ones stay as they are. With `createGraph`, the results
    * can be differentiated in turn.
    */
  def grad(
      heads: Seq[NDArray],
      variables: Seq[NDArray],
      headGrads: Seq[NDArray] = Nil,
      retainGraph: Boolean = false,
      createGraph: Boolean = false
  ): IndexedSeq[NDArray] = {
    val thread = ThreadState()
    val scope = thread.scope
    val results = new Array[Long](variables.length)
    thread.withModes(thread.modes & ~Recording | (if (createGraph) Recording else 0)) {
      withHeads(heads, headGrads) { (from, seeds) =>
        NativeResource.useAll(variables) { to =>
          val retain = flags(retainGraph || createGraph)
          Tn.ComputeGradients(
            thread.callIn(scope),
            from,
            seeds,
            from.length.toLong,
            retain,
            to,
            to.length.toLong,
            results
          )
        }
      }
    }
    NDArray.wrapAll(results, scope)
  }

  private def flags(retainGraph: Boolean): Long = if (retainGraph) TnConstants.TN_BACKWARD_RETAIN_GRAPH.toLong else 0

  private def withHeads(
      heads: Seq[NDArray],
      headGrads: Seq[NDArray]
  )(call: (Array[Long], Array[Long]) => Unit): Unit = {
    Errors.check(
      headGrads.isEmpty || headGrads.length == heads.length,
      s"${heads.length} heads cannot have ${headGrads.length} gradients"
    )
    NativeResource.useAll(heads)(from => NativeResource.useAll(headGrads.padTo(from.length, null))(call(from, _)))
  }
}
