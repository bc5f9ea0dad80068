package tenure

/** A registered [[CustomOpProp]] with one node's attributes. */
private[tenure] final class CustomNode(name: String, prop: CustomOpProp, attributes: Map[String, String]) {
  private val (arguments, outputs, states) = prop.asked(attributes) {
    (prop.listArguments(), prop.listOutputs(), Option(prop.listAuxiliaryStates()).getOrElse(Array.empty[String]))
  }
  private val inputNames = arguments ++ states

  /** In the order that the JNI layer reads, after the number. */
  def description: Seq[String] = Seq(name, inputNames.length.toString, states.length.toString) ++ inputNames ++ outputs

  /** The answer for the inputs and then the outputs. */
  private def ask[A](method: String)(question: => (Array[A], Array[A], Array[A])): IndexedSeq[A] = {
    val (forArguments, forOutputs, forStates) = prop.asked(attributes)(question)
    val parts = Vector(forArguments, forStates, forOutputs).map(Option(_).fold(Seq.empty[A])(_.toSeq))
    Errors.check(
      parts.map(_.length) == Seq(arguments.length, states.length, outputs.length),
      s"$name: $method must describe ${arguments.length} arguments, ${outputs.length} outputs and ${states.length} auxiliary states"
    )
    parts.flatten
  }

  private def shapesFor(inputs: Seq[Shape]) = ask("inferShape")(prop.inferShape(inputs.take(arguments.length).toArray))
  private def typesFor(inputs: Seq[DType]) = ask("inferType")(prop.inferType(inputs.take(arguments.length).toArray))

  def infer(infos: IndexedSeq[ArrayInfo]): Unit = {
    if (arguments.isEmpty || infos.head.isComplete)
      infos.lazyZip(shapesFor(infos.map(_.partialShape))).foreach(_.setPartialShape(_))
    if (arguments.isEmpty || infos.head.dtype != DType.Unknown)
      infos.lazyZip(typesFor(infos.map(_.dtype))).foreach(_.setDType(_))
  }

  /** One [[CustomOp]], with all that it has made. */
  final class Instance extends ResourceOwner("a custom operator") {
    private var op: CustomOp = _
    private var pass: ResourceScope = _

    /** `inputs` are made in the pass's scope. The results belong to that too. */
    def forward(isTrain: Boolean, inputs: => Array[NDArray]): Array[NDArray] = {
      val last = pass
      pass = own(CustomNode.Forward.open(this))
      try pass.own(run(isTrain, inputs))
      finally if (last != null) last.close()
    }

    private def run(isTrain: Boolean, inputs: Array[NDArray]): Array[NDArray] = {
      val (shapes, types) = (shapesFor(inputs.toSeq.map(_.shape)), typesFor(inputs.toSeq.map(_.dtype)))
      for (i <- inputs.indices)
        Errors.check(
          shapes(i) == inputs(i).shape,
          s"$name: ${inputNames(i)} must have shape ${shapes(i)}, not ${inputs(i).shape}"
        )
      val ctx = inputs.headOption.fold(Context.defaultCtx)(_.context)
      val (data, aux) = inputs.splitAt(arguments.length)
      if (op == null)
        op = own(
          prop.asked(attributes)(prop.createOperator(ctx.toString, data.map(_.shape.toArray), data.map(_.dtype.id)))
        )
      val results =
        Array.tabulate(outputs.length)(i => NDArray.zeros(shapes(inputs.length + i), ctx, types(inputs.length + i)))
      prop.asked(attributes)(op.forward(isTrain, results.map(_ => "write"), data, results.map(_.detach()), aux))
      results
    }

    /** Returns a gradient for each argument. */
    def backward(
        wanted: Array[Boolean],
        outGrad: Array[NDArray],
        inputs: Array[NDArray],
        results: Array[NDArray]
    ): Array[NDArray] = {
      val (data, aux) = inputs.splitAt(arguments.length)
      val gradients = data.map(array => NDArray.zeros(array.shape, array.context, array.dtype))
      val requests = wanted.take(data.length).map(if (_) "write" else "null")
      prop.asked(attributes)(op.backward(requests, outGrad, data, results, gradients.map(_.detach()), aux))
      gradients
    }
  }
}

private[tenure] object CustomNode {
  private val Forward = new ResourceScope.Driver("a custom operator's pass")
  val Step = new ResourceScope.Driver("a custom operator's call")
}
