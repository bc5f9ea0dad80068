package tenure.module

import tenure._

/** Decides which of a batch's arrays is which of a module's inputs. */
private[tenure] object Pairing {

  /** The descriptions under the module's names. Only a single input may have another name, since it cannot be taken for
    * anything else; unless that name is one of the symbol's other `arguments`.
    */
  def renamed(descs: IndexedSeq[DataDesc], wanted: IndexedSeq[String], arguments: Seq[String]): IndexedSeq[DataDesc] = {
    val names = descs.map(_.name)
    if (names.diff(wanted).isEmpty) descs
    else if (wanted.isEmpty) Vector.empty
    else if (names.length == 1 && wanted.length == 1 && !arguments.contains(names.head))
      Vector(descs.head.copy(name = wanted.head))
    else throw mismatch(names, wanted)
  }

  /** The arrays in the order of `wanted`. They go by position only if there is one, or if they have no `names`. */
  def ordered(
      arrays: IndexedSeq[NDArray],
      names: => IndexedSeq[String],
      wanted: IndexedSeq[String]
  ): IndexedSeq[NDArray] =
    if (arrays.length < 2 || wanted.length != arrays.length) arrays
    else
      names match {
        case known if known.sorted == wanted.sorted => wanted.map(name => arrays(known.indexOf(name)))
        case known if known.length != arrays.length || areNumbered(known) => arrays
        case known                                                        => throw mismatch(known, wanted)
      }

  /** The order in which a metric needs the labels, since it pairs them with the outputs. If each output reads a label
    * of its own, that decides. Otherwise it is the order in `declared`.
    */
  def inOrderOfOutputs(symbol: Symbol, labels: IndexedSeq[String], declared: IndexedSeq[String]): IndexedSeq[String] = {
    val read = ResourceScope.using() {
      if (labels.length < 2) Vector.empty
      else symbol.listOutputs().indices.map(symbol.get(_).listArguments().intersect(labels))
    }
    if (read.forall(_.length == 1) && read.flatten.sorted == labels.sorted) read.flatten
    else (declared ++ labels).distinct.intersect(labels)
  }

  /** The label that the outputs' loss heads ignore, if they name just one. */
  def ignoredLabel(symbol: Symbol): Option[Double] = ResourceScope.using() {
    val heads = symbol.listOutputs().indices.map(symbol.get(_).listAttr())
    val ignoring = heads.filter(_.get("use_ignore").exists(flag => flag == "1" || flag.equalsIgnoreCase("true")))
    val labels = ignoring.map(_.getOrElse("ignore_label", "-1").toDouble).distinct
    labels.headOption.filter(_ => labels.length == 1)
  }

  /** NDArrayIter makes such names up for a list of arrays, so they say only what the order is. */
  private def areNumbered(names: IndexedSeq[String]) =
    names.indices.forall(index => names(index) == s"${names.head.stripSuffix("_0")}_$index")

  private def mismatch(names: Seq[String], wanted: Seq[String]) = new ArgumentError(
    s"expected the inputs ${wanted.mkString(", ")}, not ${names.mkString(", ")}; give the arrays the symbol's names"
  )
}
