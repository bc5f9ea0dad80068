package tenure

import scala.collection.immutable.ListMap
import scala.jdk.CollectionConverters._

/** Files of arrays: MXNet's .params, .safetensors, .npy and .npz. Saving goes by the name's ending. */
private[tenure] trait NDArrayFiles {
  import NDArrayFiles._

  /** The names, if there are any, and the arrays. */
  def load(fname: String): (Array[String], Array[NDArray]) = unpack(Tn.ArraysLoad(_, Texts.one(fname), _))

  def load2Array(fname: String): Array[NDArray] = load(fname)._2
  def load2Map(fname: String): Map[String, NDArray] = named(fname).toMap
  def load2JavaMap(fname: String): java.util.Map[String, NDArray] = ListMap.from(named(fname)).asJava

  private def named(fname: String): Seq[(String, NDArray)] = ResourceScope.using() {
    val (names, arrays) = load(fname)
    if (names.length != arrays.length) throw new BadFileError(s"the arrays in '$fname' have no names")
    names.zip(arrays).toSeq
  }

  /** If it fails, an old file is left whole. */
  def save(fname: String, data: collection.Map[String, NDArray]): Unit = {
    val (names, arrays) = data.toSeq.unzip
    write(fname, Texts.list(names), arrays)
  }

  def save(fname: String, data: Iterable[NDArray]): Unit = write(fname, null, data.toSeq)
  def save(fname: String, data: java.util.Map[String, NDArray]): Unit = save(fname, data.asScala)

  /** The reverse of `serialize`, MXNet's too. */
  def deserialize(bytes: Array[Byte]): NDArray = ResourceScope.using() {
    val (_, arrays) = unpack(Tn.ArraysLoadFromBytes(_, bytes, bytes.length.toLong, _))
    Errors.check(arrays.length == 1, s"the bytes hold ${arrays.length} arrays, not one")
    arrays.head
  }
}

private object NDArrayFiles {
  val ListKind = new Cell.Kind("a list of arrays")

  private def write(path: String, names: Array[Byte], arrays: Seq[NDArray]): Unit =
    NativeResource.useAll(arrays)(Tn.ArraysSave(ThreadState.call, Texts.one(path), _, names, arrays.length.toLong))

  private def unpack(open: (Array[Long], Array[Long]) => Unit): (Array[String], Array[NDArray]) =
    ResourceScope.using()(unpackList(Cell.create(ListKind)(open)))

  def unpackList(cell: Cell): (Array[String], Array[NDArray]) = new Part(cell).use { list =>
    val hasNames = new Array[Int](1)
    val indices = Array.range(0, Native.number(Tn.ArrayListGetCount(null, list, _, hasNames)).toInt).map(_.toLong)
    val names =
      if (hasNames(0) == 0) Array.empty[String]
      else indices.map(i => Texts.read(Tn.ArrayListGetName(null, list, i, _, _)))
    (names, indices.map(index => NDArray.create(Tn.ArrayListGetArray(_, list, index, _))))
  }
}
