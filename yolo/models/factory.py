"""From `model.name` to its network. Each is imported when asked for, since timm is slow to load."""

from yolo.models.network import Network


def network_class(name: str) -> type[Network]:
    if name == "skipnet":
        from yolo.models.skipnet.network import SkipNet

        return SkipNet
    if name == "darknet":
        from yolo.models.darknet.network import Darknet

        return Darknet
    from yolo.models.yolo.network import YoloNet

    return YoloNet
