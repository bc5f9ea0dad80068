"""Placement, copies, ordering, lifetime and bounds."""

import ctypes.util
import signal
import threading

import numpy as np
import pytest

import tenure as mx
from conftest import live
from support import close, run_python
from tenure import autograd, gluon, nd
from tenure.gluon import nn

GPU = mx.gpu()
MIB = 1 << 20
IS_TEST_DEVICE = GPU.name == "test device"
only_on_the_test_device = pytest.mark.skipif(not IS_TEST_DEVICE, reason="this is a real GPU")
needs_two = pytest.mark.skipif(mx.context.num_gpus() == 1, reason="there is one GPU")


@only_on_the_test_device
def test_the_test_device_is_not_presented_as_a_gpu():
    assert mx.context.num_gpus() == 0
    assert nd.ones(1, GPU).__dlpack_device__() == (12, 0)


@only_on_the_test_device
def test_host_code_cannot_touch_the_test_devices_memory():
    result = run_python("""
        import ctypes
        get = ctypes.pythonapi.PyCapsule_GetPointer
        get.argtypes, get.restype = [ctypes.py_object, ctypes.c_char_p], ctypes.c_void_p
        for ctx in (mx.cpu(), mx.gpu()):
            capsule = mx.nd.ones(1, ctx).to_dlpack_for_read()
            data = ctypes.c_void_p.from_address(get(capsule, b"dltensor")).value
            print(ctypes.c_float.from_address(data).value, flush=True)
    """)
    assert (result.stdout, result.returncode) == ("1.0\n", -signal.SIGSEGV)


def test_a_device_beyond_the_last_and_a_second_plugin_are_refused():
    with pytest.raises(NotImplementedError, match=r"gpu\(63\) is not available: there is no such"):
        nd.ones(1, mx.gpu(63))
    with pytest.raises(mx.TenureError, match="loaded already"):
        mx.settings.set("gpu_plugin", "another.so")


@pytest.mark.parametrize(
    "size", [0, 1, 1000, MIB + 1, 5 * MIB + 3]
)  # The last outruns the staging.
def test_copies_in_every_direction(size):
    values = np.arange(size, dtype="float32")
    array = nd.array(values, GPU)
    on_host = array.copyto(mx.cpu())
    again = on_host.copyto(nd.zeros(size, GPU, "float64"))
    assert (array.context, on_host.context, again.context) == (GPU, mx.cpu(), GPU)
    for each in (array, on_host, again, again.copyto(nd.zeros(size, dtype="int32"))):
        np.testing.assert_array_equal(each.asnumpy(), values)


def test_a_source_may_change_as_soon_as_its_copy_returns():
    values, arrays = np.zeros(50_000, "float32"), []
    for number in range(200):  # Round the staging memory twice, with no wait.
        values[:] = number
        arrays.append(nd.array(values, GPU))
    assert [(a.min().asscalar(), a.max().asscalar()) for a in arrays] == [
        (n, n) for n in range(200)
    ]


def test_views_and_the_hosts_inner_layouts_are_copied_whole():
    images = nd.Pooling(nd.random.normal(shape=(2, 3, 4)), kernel=(1,))
    target = nd.zeros((3, 3, 4), GPU)
    images.copyto(target[1:])
    target[0] = images[1]
    close(target, np.concatenate([images.asnumpy()[1:], images.asnumpy()]))
    target[2].copyto(images[0])
    close(images[0], images[1])


@needs_two
def test_two_devices_keep_apart():
    first = nd.arange(5, ctx=GPU)
    second = first.as_in_context(mx.gpu(1)) * 2
    assert second.context == mx.gpu(1)
    close(second.as_in_context(GPU) + first, np.arange(5) * 3)
    assert mx.memory.usage(mx.gpu(1)).handle_bytes == 20
    with pytest.raises(ValueError, match=r"runs on gpu\(0\), but an input is on gpu\(1\)"):
        first + second


def test_arrays_on_different_devices_do_not_mix():
    here, there = nd.ones((1, 2)), nd.ones((1, 2), GPU)
    with pytest.raises(ValueError, match=r"runs on cpu\(0\), but an input is on gpu\(0\)"):
        here + there
    with pytest.raises(ValueError, match=r"to write it into is on cpu\(0\)"):
        nd.exp(there, out=here)
    with pytest.raises(ValueError, match=r"is on cpu\(0\), but 'b' is on gpu\(0\)"):
        (mx.sym.var("a") + mx.sym.var("b")).eval(GPU, a=here, b=there)
    there.attach_grad()
    with autograd.record():
        result = there * 2
    with pytest.raises(ValueError, match=r"head gradient is on cpu\(0\)"):
        result.backward(here)


def test_a_traced_block_cannot_copy_to_another_device():
    block = mx.gluon.nn.HybridLambda(lambda _, x: x.as_in_context(mx.gpu(0)))
    assert block(nd.ones(2, mx.cpu())).context == mx.gpu(0)
    block.hybridize()
    with pytest.raises(mx.TenureError, match=r"cannot copy from cpu\(0\) to gpu\(0\)"):
        block(nd.ones(2, mx.cpu()))


def test_a_gradient_goes_back_the_way_its_array_came():
    x = nd.array([1, 2])
    x.attach_grad()
    with autograd.record():
        y = x.as_in_context(GPU).square().as_in_context(mx.cpu()) + x
    y.backward()
    assert x.grad.context == mx.cpu()
    close(x.grad, [3, 5])


def test_memory_is_reused_only_after_the_work_that_reads_it():
    results = [nd.full(1000, number, GPU) * 2 for number in range(50)]  # Each source dies at once.
    assert [each.mean().asscalar() for each in results] == list(range(0, 100, 2))


def test_a_loop_that_never_reads_is_held_back(setting):
    setting("gpu_cache_limit", 0)  # Every allocation and every free is queued too.
    total = nd.zeros(4, GPU)
    for _ in range(10_000):  # The test device fails beyond 8,192 things in its queue.
        total = total + 1
    assert total[0].asscalar() == 10_000


def test_statistics_count_each_device_and_trim_returns_memory():
    mx.memory.trim()
    before, free = mx.memory.stats(), mx.context.gpu_memory_info()[0]
    array = nd.ones(64 * MIB, GPU, "uint8")
    nd.waitall()
    assert mx.memory.stats().live_bytes == before.live_bytes + 64 * MIB
    assert mx.memory.usage(GPU).handle_bytes == mx.memory.snapshot().bytes == 64 * MIB
    assert mx.memory.usage(mx.cpu()).handle_bytes == 0
    assert mx.context.gpu_memory_info()[0] <= free - 64 * MIB
    del array
    assert mx.memory.usage(GPU).pool_bytes == 64 * MIB
    mx.memory.trim()
    assert mx.memory.stats().cached_bytes == 0
    assert mx.context.gpu_memory_info()[0] > free - 32 * MIB


def test_the_limit_and_the_devices_own_size_give_errors_that_can_be_survived(setting):
    kept = nd.ones(MIB, GPU)
    with pytest.raises(MemoryError, match="from the system"):
        nd.zeros(2 * mx.context.gpu_memory_info()[1], GPU, "uint8")
    setting("memory_limit", "10M")
    nd.ones(MIB, GPU).wait_to_read()
    with pytest.raises(MemoryError, match=r"within the limit of 10 MiB.*largest being 4 MiB"):
        nd.ones(2 * MIB, GPU)
    assert nd.ones(MIB + MIB // 4, GPU).sum().asscalar() + kept.sum().asscalar() == 2.25 * MIB


@only_on_the_test_device
def test_the_cache_goes_before_the_device_is_called_full():
    for size in (400, 500, 600):
        nd.ones(size * MIB // 8, GPU, "int64").wait_to_read()
    assert mx.memory.usage(GPU).pool_bytes < 1024 * MIB
    mx.memory.trim()


def test_the_cache_of_convolutions_is_bounded():
    weight, counts = nd.ones((1, 1, 2), GPU), []
    mx.memory.trim()
    for size in range(2, 600):
        result = nd.Convolution(
            nd.ones((1, 1, size), GPU), weight, None, (2,), num_filter=1, no_bias=True
        )
        assert result.sum().asscalar() == 2 * (size - 1)
        counts.append(mx.memory.stats().cached_primitives)
    assert max(counts) == 512


def test_a_kernels_failure_travels_with_its_result():
    result = nd.ones(3, GPU)[nd.array([7], GPU)] + 1
    with pytest.raises(IndexError, match="index 7 is out of range"):
        result.wait_to_read()
    assert nd.ones(3, GPU).sum().asscalar() == 3


def test_dlpack_shares_the_memory():
    array = nd.ones(3, GPU) * 2
    view = nd.from_dlpack(array.__dlpack__(stream=7))
    assert view.context == GPU
    view += 1
    close(array, [3, 3, 3])
    with pytest.raises(BufferError, match=r"is on gpu\(0\)"):
        array.__dlpack__(dl_device=(1, 0))


@pytest.mark.skipif(IS_TEST_DEVICE, reason="PyTorch cannot use the test device")
def test_dlpack_keeps_order_with_pytorchs_streams():
    torch = pytest.importorskip("torch")
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor = torch.ones(4096, 4096, device="cuda")
        theirs = nd.from_dlpack(tensor @ tensor)
        assert torch.from_dlpack(theirs + 1).min().item() == 4097


def test_the_profiler_shows_what_goes_through_the_host(setting):
    setting("profile", True)
    mx.profiler.dumps(reset=True)
    close(mx.np.array([2, 1], ctx=GPU).cumsum() + 0, [2, 3])
    rows = mx.profiler.dumps(reset=True).splitlines()[1:]
    assert {row.split(None, 4)[4] for row in rows} == {
        "_plus_scalar",
        "_running_sum (through the host)",
    }


def test_a_forked_child_is_refused_and_exit_is_prompt():
    result = run_python("""
        import os, warnings
        warnings.simplefilter("ignore")
        array = mx.nd.ones(3, mx.gpu())
        if os.fork() == 0:
            try:
                array.asnumpy()
            except mx.TenureError as error:
                print(error)
            del array
            mx.nd.waitall()
            print(mx.nd.ones(2).sum().asscalar(), flush=True)
            os._exit(0)
        os.wait()
        print(array.sum().asscalar())
        for _ in range(100):
            array = array + 1
    """)
    assert result.returncode == 0, result.stderr
    assert "cannot be used in the child of fork()" in result.stdout
    assert result.stdout.split()[-2:] == ["2.0", "3.0"]


def network(ctx, hybridize):
    mx.random.seed(1)
    net = nn.HybridSequential()
    net.add(nn.Conv2D(4, 3, padding=1), nn.BatchNorm(), nn.Activation("relu"), nn.MaxPool2D())
    net.add(nn.HybridLambda(lambda F, x: F.reshape(x, (0, 0, -1))), gluon.rnn.GRU(3, layout="NTC"))
    net.add(nn.Dropout(0.2), nn.Dense(3))
    net.initialize(mx.init.Xavier(), ctx)
    net.hybridize(hybridize)
    return net


def images(ctx):
    return nd.array(np.random.default_rng(0).normal(size=(6, 2, 4, 4)), ctx)


@pytest.mark.parametrize("hybridize", [False, True])
def test_training_follows_the_cpu_and_is_flat(hybridize, tmp_path):
    def train(ctx):
        net, x, y = network(ctx, hybridize), images(ctx), nd.arange(6, ctx=ctx) % 3
        trainer = gluon.Trainer(
            net.collect_params(), "sgd", {"momentum": 0.9, "learning_rate": 0.1}
        )
        counts = []
        for step in range(20):
            if step == 10:
                trainer.save_states(tmp_path / "states")
                trainer.load_states(tmp_path / "states")
            with autograd.record():
                loss = gluon.loss.SoftmaxCrossEntropyLoss()(net(x), y)
            loss.backward()
            trainer.step(6)
            counts.append(live())
        assert len(set(counts[2:])) == 1
        return net

    expected, net = train(mx.cpu())(images(mx.cpu())), train(GPU)
    close(net(images(GPU)), expected, 1e-3)
    net.save_parameters(tmp_path / "net.params")
    loaded = network(GPU, hybridize)
    loaded.load_parameters(tmp_path / "net.params", GPU)
    close(loaded(images(GPU)), expected, 1e-3)
    net.reset_ctx(mx.cpu())
    close(net(images(mx.cpu())), expected, 1e-3)


def test_threads_share_a_network():
    net, x, results = network(GPU, True), images(GPU), []
    expected = net(x).asnumpy()

    def serve():
        results.extend(net(images(GPU)).asnumpy() for _ in range(10))

    threads = [threading.Thread(target=serve) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    np.testing.assert_array_equal(results, [expected] * 80)


def test_a_module_takes_batches_from_the_host():
    def fitted(ctx):
        mx.random.seed(1)
        scores = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, name="scores")
        module = mx.mod.Module(mx.sym.SoftmaxOutput(scores, name="softmax"), context=ctx)
        batches = mx.io.NDArrayIter(images(mx.cpu()), np.arange(6) % 3, 4)
        module.fit(batches, batches, ["acc", "ce", mx.metric.TopKAccuracy(2)], num_epoch=3)
        assert module.get_outputs()[0].context == ctx
        assert module.get_params()[0]["scores_weight"].context == mx.cpu()
        return module.predict(batches)

    close(fitted(GPU), fitted(mx.cpu()))


def test_the_real_plugin_says_whether_the_driver_or_the_device_is_missing():
    source = "print(mx.context.num_gpus()); mx.nd.ones(1, mx.gpu())"
    result = run_python(source, TENURE_GPU_PLUGIN="auto", CUDA_VISIBLE_DEVICES="")
    has_driver = ctypes.util.find_library("cuda") is not None or not IS_TEST_DEVICE
    assert result.stdout == "0\n"
    assert ("finds no device" if has_driver else "the NVIDIA driver is missing") in result.stderr


def test_a_process_may_exit_while_a_thread_uses_the_device():
    result = run_python("""
        import threading
        started = threading.Event()
        def work():
            while True:
                mx.nd.ones((64, 64), mx.gpu()).softmax().wait_to_read()
                started.set()
        threading.Thread(target=work, daemon=True).start()
        started.wait()
    """)
    assert (result.stderr, result.returncode) == ("", 0)


def test_a_producer_on_a_gpu_is_told_the_stream_to_precede():
    class Producer:
        def __dlpack_device__(self):
            return (2, 0)

        def __dlpack__(self, stream=-1):
            return nd.array([stream], GPU).to_dlpack_for_read()

    assert nd.from_dlpack(Producer()).asscalar() == 1
