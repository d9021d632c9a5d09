"""The models that a study can compare: the rows of Tables I and II."""

from dataclasses import dataclass

MRI = "MRI"
SEGMENTATION = "Segmentation"
BOTH = "MRI + Segmentation"
VOLUMETRIC = "Volumetric Features"
DENSENET = "densenet_mri"
AUDITED = "audited"


@dataclass(frozen=True)
class Row:
    """`name` holds `{}` where the kind of pretraining goes."""

    name: str
    data: str
    pretrained: bool = False
    augmented: bool = False
    architecture: str = "resnet10"

    @property
    def is_network(self) -> bool:
        return self.data != VOLUMETRIC

    def named(self, pretraining: str) -> str:
        return self.name.format("MedicalNet" if pretraining == "medicalnet" else "Seg-pretrained")


ROWS = {
    "resnet_mri": Row("3D ResNet", MRI),
    "pretrained_mri": Row("{}", MRI, pretrained=True),
    "pretrained_augmented_mri": Row("{} + DA", MRI, pretrained=True, augmented=True),
    "resnet_segmentation": Row("3D ResNet", SEGMENTATION),
    "pretrained_segmentation": Row("{}", SEGMENTATION, pretrained=True),
    "resnet_both": Row("3D ResNet", BOTH),
    "pretrained_both": Row("{}", BOTH, pretrained=True),
    DENSENET: Row("DenseNet-121", MRI, architecture="densenet121"),
    "svm": Row("SVM", VOLUMETRIC),
    "xgboost": Row("XGBoost", VOLUMETRIC),
    "random_forest": Row("Random Forest", VOLUMETRIC),
    "logistic_regression": Row("Logistic Regression", VOLUMETRIC),
}
PAPER_ROWS = tuple(key for key, row in ROWS.items() if row.data != BOTH)
CHOICES = tuple(ROWS)
ROWS[AUDITED] = Row("Audited model", MRI, architecture="foreign")
