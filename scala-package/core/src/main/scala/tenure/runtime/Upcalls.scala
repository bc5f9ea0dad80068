package tenure

import java.nio.charset.StandardCharsets.UTF_8
import java.util.concurrent.ConcurrentHashMap
import java.util.concurrent.atomic.AtomicLong

/** What the JNI layer calls. `context` is the scope, the modes and the submitter of a callback. */
private[tenure] object Upcalls {
  private val numbers = new AtomicLong
  private val lent = new ConcurrentHashMap[Long, AnyRef]

  /** Keeps `value` until the runtime releases the number. */
  def lend(value: AnyRef): Long = {
    val number = numbers.incrementAndGet()
    lent.put(number, value)
    number
  }

  def lentCount: Int = lent.size

  private def find[A](number: Long): A = lent.get(number).asInstanceOf[A]

  def release(number: Long): Unit = lent.remove(number) match {
    case resource: NativeResource => resource.dispose()
    case _                        => ()
  }

  def raise(status: Int, message: Array[Byte]): Unit = throw Errors.of(status, Wording.of(new String(message, UTF_8)))

  def define(factory: Long, texts: Array[Array[Byte]]): Array[Byte] = guarded(0) {
    val (name, prop) = find[(String, CustomOpProp)](factory)
    val attributes = texts.map(new String(_, UTF_8)).grouped(2).map(pair => pair(0) -> pair(1)).toMap
    val node = CustomNode.Step(new CustomNode(name, prop, attributes - "op_type"))
    val description = Texts.list(node.description)
    Texts.list(lend(node).toString :: Nil) ++ description
  }

  def infer(context: Array[Long], node: Long, infos: Array[Long]): Unit =
    guarded(context(1))(CustomNode.Step(find[CustomNode](node).infer(ArrayInfo.in(infos))))

  /** Returns the number of the instance, which is new if `state` is 0. */
  def forward(context: Array[Long], node: Long, state: Long, inputs: Array[Long], outputs: Array[Long]): Long =
    guarded(context(1)) {
      val definition = find[CustomNode](node)
      val instance = if (state != 0) find[CustomNode#Instance](state) else new definition.Instance
      def run() = giveBack(context, instance.forward(Autograd.isTraining, take(inputs)), outputs)
      if (state != 0) { run(); state }
      else { instance.orDispose(run()); lend(instance) }
    }

  /** `exchange` brings the gradient requests, and takes the gradients. */
  def backward(
      context: Array[Long],
      state: Long,
      inputs: Array[Long],
      outputs: Array[Long],
      outputGradients: Array[Long],
      exchange: Array[Long]
  ): Unit = guarded(context(1)) {
    val instance = find[CustomNode#Instance](state)
    val wanted = exchange.map(_ != TnConstants.TN_GRADIENT_NULL)
    java.util.Arrays.fill(exchange, 0L)
    CustomNode.Step.keepingIn(instance) {
      giveBack(context, instance.backward(wanted, take(outputGradients), take(inputs), take(outputs)), exchange)
    }
  }

  /** Views, in the open scope, of the arrays that a callback was given. */
  private def take(handles: Array[Long]): Array[NDArray] =
    handles.map(handle => NDArray.create(Tn.NDArrayDetach(_, handle, _)))

  /** Views in the callback's scope, which lasts until the runtime has them. */
  private def giveBack(context: Array[Long], arrays: Array[NDArray], handles: Array[Long]): Unit =
    for (i <- arrays.indices) handles(i) = arrays(i).use(handle => Native.number(Tn.NDArrayDetach(context, handle, _)))

  /** Users' code sees nothing of the call that led to it. */
  private def guarded[A](modes: Long)(body: => A): A = {
    val thread = ThreadState()
    val trace = thread.trace
    thread.trace = 0
    try thread.withModes(modes)(thread.in(null)(body))
    finally thread.trace = trace
  }
}
