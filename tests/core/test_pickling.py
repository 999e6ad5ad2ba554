import pickle
import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING

from echelon.core.pickling import dumps

if TYPE_CHECKING:
    from decimal import Decimal

LOCK = threading.Lock()  # which cannot be pickled, so this module's variables must stay behind


def test_code_travels_though_its_annotations_are_only_for_a_type_checker():
    @dataclass
    class Price:
        amount: Decimal

    def double(price: Price, factor: Decimal | int = 2) -> Decimal:
        return price.amount * factor

    copy, price = pickle.loads(dumps((double, Price(3))))
    assert copy(price) == 6
    assert copy.__annotations__ == {"price": type(price), "factor": "Decimal | int", "return": "Decimal"}
