"""Arguments are not checked. A result is typed as an Array, though chunked arguments give a chunked one."""

from collections.abc import Callable, Iterable

from pyarrow import Array, Scalar

class Expression:
    def __eq__(self, other: object) -> Expression: ...  # type: ignore[override]
    def __and__(self, other: Expression) -> Expression: ...
    def isin(self, values: Iterable[object]) -> Expression: ...

field: Callable[..., Expression]
all: Callable[..., Scalar]
any: Callable[..., Scalar]
count: Callable[..., Scalar]
count_distinct: Callable[..., Scalar]
index: Callable[..., Scalar]
max: Callable[..., Scalar]
min: Callable[..., Scalar]
min_max: Callable[..., Scalar]
sum: Callable[..., Scalar]

def __getattr__(name: str) -> Callable[..., Array]: ...
