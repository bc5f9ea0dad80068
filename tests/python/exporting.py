"""Blocks of plain functions, and their way through a file."""

from tenure import gluon


class Function(gluon.HybridBlock):
    """`calls` counts how often the function ran, which for a hybridized block is its traces."""

    def __init__(self, function):
        super().__init__()
        self.function = function
        self._log = []

    @property
    def calls(self):
        return len(self._log)

    def forward(self, *inputs):
        self._log.append(None)
        return self.function(*inputs)


def exported(folder, block, *samples):
    block = block if isinstance(block, gluon.Block) else Function(block)
    block.initialize()
    block.hybridize()
    block(*samples)
    return block.export(folder / "model")


def imported(files, names="data"):
    return gluon.SymbolBlock.imports(files[0], names, files[1])
