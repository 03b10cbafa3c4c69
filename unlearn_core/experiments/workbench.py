"""A spec's data on its device, and the cached stages that every kind of run is built from."""

from unlearn_core.audit.measures import likeness_of
from unlearn_core.data.class_order import in_output_order
from unlearn_core.data.dataset import SampleSet, digest_of
from unlearn_core.data.request import resolve_request
from unlearn_core.experiments.admission import (
    check_data,
    check_methods,
    forgotten_before,
    kept_in_training,
)
from unlearn_core.experiments.caveats import checkpoint_caveats
from unlearn_core.experiments.datasets import open_dataset
from unlearn_core.experiments.executor import Site, Station
from unlearn_core.experiments.provenance import about_data, setting_of
from unlearn_core.experiments.recorder import Recorder
from unlearn_core.experiments.supply import ModelSupply
from unlearn_core.experiments.workshop import Workshop
from unlearn_core.models.inputs import Inputs, inputs_of
from unlearn_core.models.task import Classification
from unlearn_core.spec.run_spec import Spec


class Workbench:
    data: SampleSet
    inputs: Inputs

    def __init__(self, spec: Spec, station: Station, shared: "Workbench | None" = None) -> None:
        device, store, recorder, executor = self.station = station
        self.spec, self.device, self.store, self.recorder, self.executor = spec, device, store, recorder, executor
        if shared:
            self.data, self.inputs = shared.data, shared.inputs
        else:
            data = open_dataset(spec.data, spec.seed, store, recorder, kept_in_training(spec, store))
            self.data = in_output_order(data, spec.model.classes)
            check_data(spec, self.data)
            self.inputs = inputs_of(self.data, spec, device)
        self.examples = self.inputs.examples
        before = forgotten_before(spec, self.data, store)
        self.request = resolve_request(spec.forget, self.data, spec.seed_for("request_seed"), before)
        self.forget_count, self.request_key = len(self.request.forget), (spec.seed, digest_of(self.request.retain))
        self.task = Classification()
        check_methods(spec, self.request, has_validation=bool(likeness_of(self.data, self.request).any()))
        self.shop = Workshop(spec, self.data, self.inputs, Site(device, store, recorder))
        self.models = ModelSupply(self.shop, recorder, executor)
        provenance = {
            **setting_of(device),
            **about_data(spec, self.data, store),
            "forgotten_classes": [self.data.classes[label] for label in self.request.so_far.classes],
            "seeds": self.models.seeds,
            "reused": self.shop.reused,
        }
        recorder.add(provenance=provenance)
        recorder.warn([spec.note] if spec.note else [])
        recorder.warn([*self.data.warnings, *self.request.warnings], about="samples")
        recorder.warn(checkpoint_caveats(spec, self.data, self.request), about="original")

    def beside(self, spec: Spec, recorder: Recorder) -> "Workbench":
        """For another spec on the same device, with the data opened again only if it differs."""
        same_data = (spec.data, spec.seed) == (self.spec.data, self.spec.seed)
        bench = Workbench(spec, self.station._replace(recorder=recorder), self if same_data else None)
        bench.models.saved = self.models.saved
        return bench

    def train_shared(self) -> list[float | None]:
        """The original and the references, for a comparison's runs to find. Gives what the references cost."""
        self.models.original()
        return [reference.seconds for reference in self.models.references(self.request)]
