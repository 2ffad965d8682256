"""One network for the whole area."""

from dataclasses import dataclass

from stargeo.data.samples import Samples
from stargeo.methods.interface import Method, Prediction, State
from stargeo.models.building import load_weights, weights_of
from stargeo.training import Job, train_networks


@dataclass
class Base(Method):
    """The configured model, trained on all rows alike."""

    label = "base"

    def __post_init__(self) -> None:
        self.network = self.setup.new_network()
        self.epochs_run = 0.0

    def fit(self, train: Samples, val: Samples) -> None:
        setup = self.setup
        job = Job(self.network, setup.examples(train), setup.examples(val), setup.seed)
        [self.curves[self.label]] = train_networks([job], setup.training, self.label)
        self.epochs_run = max(self.curves[self.label].epoch, default=0)

    def adapt(self, train: Samples, val: Samples) -> None:
        if len(train):
            self.fit(train, val)

    def predict(self, samples: Samples) -> Prediction:
        return Prediction(self.setup.forward(self.network, samples.features))

    def state(self) -> State:
        return {"network": weights_of(self.network), "epochs_run": self.epochs_run}

    def restore(self, state: State) -> None:
        load_weights(self.network, state["network"])
        self.epochs_run = state["epochs_run"]
