import pytest
import torch

from ovalis.detectors.card import SHIPPED, read_card
from ovalis.detectors.dense.layout import Layout
from ovalis.io.sets import read_set
from ovalis.training import recipes
from ovalis.training.augment import Augmentation, crops
from ovalis.training.dense.distil import StudentObjective
from ovalis.training.dense.network import DenseNetwork
from ovalis.training.dense.prune import copy_pruned
from ovalis.training.dense.trainer import load_network, train_dense
from ovalis.training.runs import Validation
from ovalis.training.samples import Sample
from ovalis.training.schedule import Schedule
from tests.pictures import make_set

TEACHER = SHIPPED / "round"


@pytest.fixture
def images(tmp_path):
    return read_set(make_set(tmp_path / "set", 4))


@pytest.fixture
def source(images):
    samples = [Sample.from_labelled(image, ["x"]) for image in images]
    return crops(samples, Augmentation(size=64, exact_share=1, colour=0))


def test_pruning_channels_that_do_nothing_changes_no_output(source):
    torch.manual_seed(0)
    heads = recipes.ROUND_LAYOUT.heads
    large = Layout(widths=(8, 12, 12, 16), depths=(0, 1, 2, 1), heads=heads, band=1.19)
    small = large.model_copy(update={"widths": (4, 6, 6, 8), "fine_width": 6})
    teacher, student = DenseNetwork(large, 1).eval(), DenseNetwork(small, 1).eval()
    with torch.no_grad():
        for layer in teacher.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.bias.uniform_(0.5, 1)
                layer.weight[::2] = layer.bias[::2] = 0
    copy_pruned(teacher, student, source)
    pixels = torch.randn(1, 3, 32, 48)
    for own, wanted in zip(student(pixels), teacher(pixels), strict=True):
        assert torch.allclose(own, wanted, atol=1e-5)


def test_a_teacher_has_little_to_teach_itself_and_much_to_teach_a_new_network(source, rng):
    samples, teacher = [source(rng) for _ in range(8)], load_network(TEACHER)
    same, new = (
        StudentObjective(network, TEACHER).eval()(samples)
        for network in (teacher, DenseNetwork(teacher.layout, 1))
    )
    for name in ("teacher's score", "teacher's shape"):
        assert 0 <= same[name] < 0.15 * new[name]


def test_a_smaller_student_soon_finds_what_its_teacher_does(images, source, tmp_path):
    card = read_card(TEACHER)
    smaller = card.settings | {"widths": (16, 16, 32, 32, 32), "depths": (0, 0, 1, 1, 0)}
    card = card.model_copy(update={"stages": [], "settings": smaller})
    schedule = Schedule(steps=120, batch=8)
    made = train_dense(card, source, schedule, [Validation(images)], tmp_path, teacher=TEACHER)
    assert made.scores["f1"] > 0.97
