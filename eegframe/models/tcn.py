"""The temporal convolutional network of Bai et al. (2018), sized as by Bomatter and Gouk (2025).

It computes the function of braindecode's `BDTCN(n_blocks=4, n_filters=64, kernel_size=5, drop_prob=0)` under the same
parameter names. That network discards every output that padding has touched, so this one never pads.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.parametrize import register_parametrization

N_BLOCKS = 4
N_FILTERS = 64
KERNEL = 5


class WeightNorm(nn.Module):
    """Filters as a length times a direction. Unlike PyTorch's fused kernel, `vmap` can batch it."""

    def forward(self, length: Tensor, direction: Tensor) -> Tensor:
        return direction * (length / torch.linalg.vector_norm(direction, dim=(1, 2), keepdim=True))

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return torch.linalg.vector_norm(weight, dim=(1, 2), keepdim=True), weight


class Convolution(nn.Conv1d):
    """An unpadded convolution from (B, T, C_in) to (B, T_out, C_out): channels last is the fastest layout."""

    def forward(self, x: Tensor) -> Tensor:
        image = x[:, None].permute(0, 3, 1, 2)
        filtered = functional.conv2d(image, self.weight[:, :, None], self.bias, dilation=(1, self.dilation[0]))
        return filtered.permute(0, 2, 3, 1)[:, 0]


class ResidualBlock(nn.Module):
    """Two causal convolutions beside a shortcut. The output is 2 (KERNEL - 1) dilation samples shorter."""

    def __init__(self, n_inputs: int, dilation: int) -> None:
        super().__init__()
        self.conv1 = Convolution(n_inputs, N_FILTERS, KERNEL, dilation=dilation)
        self.conv2 = Convolution(N_FILTERS, N_FILTERS, KERNEL, dilation=dilation)
        for convolution in (self.conv1, self.conv2):
            register_parametrization(convolution, "weight", WeightNorm())
        self.downsample: nn.Module = nn.Identity()
        if n_inputs != N_FILTERS:
            self.downsample = Convolution(n_inputs, N_FILTERS, 1)
            nn.init.normal_(self.downsample.weight, std=0.01)

    def forward(self, x: Tensor) -> Tensor:
        filtered = self.conv2(self.conv1(x).relu()).relu()
        return (filtered + self.downsample(x[:, -filtered.shape[1] :])).relu()


class TCN(nn.Module):
    """Microvolts (B, C, T) to logits (B, n_classes). T is at least the receptive field, 121 samples."""

    capturable = True  # never waits for the GPU, so a training step can be replayed as a CUDA graph

    def __init__(self, n_channels: int, n_classes: int) -> None:
        super().__init__()
        blocks = {f"temporal_block_{i}": ResidualBlock(N_FILTERS if i else n_channels, 2**i) for i in range(N_BLOCKS)}
        head = {"fc": nn.Linear(N_FILTERS, n_classes)}
        self.base_tcn = nn.ModuleDict({"temporal_blocks": nn.ModuleDict(blocks), "final_layer": nn.ModuleDict(head)})

    def forward(self, microvolts: Tensor) -> Tensor:
        x = microvolts.mT.contiguous()
        for block in self.base_tcn["temporal_blocks"].children():
            x = block(x)
        return self.base_tcn.get_submodule("final_layer.fc")(x.mean(1))
