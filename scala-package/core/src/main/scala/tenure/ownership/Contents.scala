package tenure

import java.util.{Collections, IdentityHashMap}

import scala.collection.{StrictOptimizedIterableOps, immutable, mutable}
import scala.jdk.CollectionConverters._

/** Not a resource itself, but of no use without those that it refers to. */
private[tenure] trait RefersToResources {
  private[tenure] def resources: Iterable[Any]
}

/** Finds the resources in a value. It never forces a lazy collection or advances an iterator. */
private[tenure] object Contents {
  def of(value: Any): Seq[NativeResource] = value match {
    case resource: NativeResource if !resource.isInstanceOf[RefersToResources] => resource :: Nil
    case _ if isPlain(value)                                                   => Nil
    case _ => walk(value).collect { case resource: NativeResource => resource }
  }

  /** The value and all that is in it, each once, in the order in which they stand. */
  private def walk(value: Any): Seq[Any] = {
    val seen = Collections.newSetFromMap(new IdentityHashMap[Any, java.lang.Boolean])
    val found = Vector.newBuilder[Any]
    val open = mutable.Stack[Iterator[Any]](Iterator.single(value))
    while (open.nonEmpty) {
      if (!open.top.hasNext) open.pop()
      else {
        val item = open.top.next()
        if (!isPlain(item) && seen.add(item)) {
          found += item
          open.push(partsOf(item).getOrElse(Iterator.empty))
        }
      }
    }
    found.result()
  }

  /** Whether it is made of nothing but resources, nulls and immutable containers, or arrays of those. */
  def isOnlyResources(value: Any): Boolean =
    value == null || !isPlain(value) && walk(value).forall {
      case _: NativeResource => true
      case other             => partsOf(other).exists(_.forall(part => part == null || !isPlain(part)))
    }

  private def isPlain(value: Any): Boolean = value match {
    case null | _: Number | _: String | _: Boolean | _: Char | _: Unit => true
    case _                                                             => false
  }

  private def partsOf(value: Any): Option[Iterator[Any]] = Option(value).collect {
    case holder: RefersToResources        => holder.resources.iterator
    case array: Array[AnyRef]             => array.iterator
    case items: Iterable[_]               => if (isStrict(items)) items.iterator else Iterator.empty
    case product: Product                 => product.productIterator
    case items: java.util.Collection[_]   => items.iterator.asScala
    case map: java.util.Map[_, _]         => map.values.iterator.asScala
    case entry: java.util.Map.Entry[_, _] => Iterator[Any](entry.getKey, entry.getValue)
    case optional: java.util.Optional[_]  => optional.stream.iterator.asScala
    case record: Record                   =>
      record.getClass.getRecordComponents.iterator.map(_.getAccessor).filter(_.trySetAccessible()).map(_.invoke(record))
  }

  private def isStrict(items: Iterable[_]): Boolean = items match {
    case _: Range | _: immutable.NumericRange[_] => false // They hold only numbers, perhaps billions.
    case _: StrictOptimizedIterableOps[_, _, _] | _: collection.Map[_, _] | _: collection.Set[_] => true
    case _: collection.View[_]                                                                   => false
    case _ => items.knownSize >= 0 || items.isInstanceOf[mutable.Buffer[_]]
  }
}
