"""torchvision's and timm's models and input pipelines."""

import numpy as np
import pytest
import timm
import torch
import torchvision
from PIL import Image
from torch.testing import assert_close
from torchvision import tv_tensors
from torchvision.models import detection
from torchvision.transforms import v2


def test_a_picture_and_its_boxes_are_transformed_together():
    pixels = np.random.default_rng(0).integers(0, 256, (40, 60, 3), dtype=np.uint8)
    boxes = tv_tensors.BoundingBoxes([[0, 10, 20, 30]], format="XYXY", canvas_size=(40, 60))
    transform = v2.Compose([v2.ToImage(), v2.RandomHorizontalFlip(1), v2.Resize((20, 30))])
    image, boxes = transform(Image.fromarray(pixels), boxes)
    expected = np.array(Image.fromarray(pixels[:, ::-1]).resize((30, 20), Image.Resampling.BILINEAR))
    assert np.abs(image.permute(1, 2, 0).int().numpy() - expected).max() <= 1
    assert isinstance(boxes, tv_tensors.BoundingBoxes) and boxes.tolist() == [[20, 5, 30, 15]]


@pytest.mark.parametrize(
    "make",
    [
        lambda: torchvision.models.resnet18(num_classes=2),
        lambda: timm.create_model("test_vit", num_classes=2, img_size=32),
    ],
    ids=["torchvision", "timm"],
)
def test_a_classifier_learns_a_folder(make, tmp_path):
    for index in range(8):
        (folder := tmp_path / ["dark", "light"][index % 2]).mkdir(exist_ok=True)
        torchvision.utils.save_image(torch.rand(3, 40, 40) / 2 + index % 2 / 2, folder / f"{index}.png")
    transform = v2.Compose(
        [
            v2.ToImage(),
            v2.RandomResizedCrop(32),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize([0.5], [0.3]),
        ]
    )
    loader = torch.utils.data.DataLoader(torchvision.datasets.ImageFolder(tmp_path, transform), 8)
    model = make()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    for _ in range(10):
        images, labels = next(iter(loader))
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
    assert_close(model(images).argmax(1), labels)


@pytest.mark.slow
def test_mask_rcnn_learns_to_find_a_square():
    backbone = torch.nn.Sequential(
        torch.nn.Conv2d(3, 16, 9, 4, 4), torch.nn.ReLU(), torch.nn.Conv2d(16, 16, 7, padding=3)
    )
    backbone.out_channels = 16
    anchors = detection.anchor_utils.AnchorGenerator(((24,),), ((1.0,),))
    model = detection.MaskRCNN(
        backbone,
        2,
        min_size=64,
        max_size=64,
        rpn_anchor_generator=anchors,
        box_batch_size_per_image=32,
        box_detections_per_img=3,
    )
    mask = torch.zeros(1, 64, 64, dtype=torch.uint8)
    mask[:, 12:36, 28:52] = 1
    image = mask.float().expand(3, -1, -1)
    target = {"boxes": torchvision.ops.masks_to_boxes(mask), "labels": torch.tensor([1]), "masks": mask}
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)
    for _ in range(30):
        optimizer.zero_grad()
        sum(model([image], [target]).values()).backward()
        optimizer.step()
    with torch.no_grad():
        (found,) = model.eval()([image])
    assert torchvision.ops.box_iou(found["boxes"][:1], target["boxes"]).item() > 0.6
    assert ((found["masks"][0] > 0.5) == mask).float().mean() > 0.9


@pytest.mark.slow
def test_timms_pretrained_resnet_gives_pytorchs_logits():
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    waves = torch.arange(3 * 96 * 96, dtype=torch.float64).view(1, 3, 96, 96).div(7).sin().float()
    with torch.no_grad():
        top = model(waves)[0].topk(3)
    assert (top.indices.tolist(), top.values.tolist()) == (
        [854, 905, 885],
        pytest.approx([11.0479, 2.7362, 1.0782], abs=1e-3),
    )
