"""The built-in architectures. A new one takes an entry here and a file with its network."""

from dataclasses import replace

from eegframe.models.architectures.traits import Architecture, Patching, Release, Size


def _luna_release(size: str, sha256: str) -> Release:
    revision = "999c1af0fd6fbfb43ed47169c61fe9faa49cfe9f"
    return Release("hub", "PulpBio/LUNA", revision, f"LUNA_{size}.safetensors", sha256)


RELEASES = {
    "singlem": Release(
        "github",
        "ttlabtuat/SingLEM",
        "4d95929b8bf069027553a93673e2f23e5861267e",
        "SingLEM/checkpoints/singlem_downstream_included.pt",
        "e8649be17699d3d8d21c0a5b78fa166703b42c848e652b63386ba4f777f28651",
    ),
    "cbramod": Release(
        "hub",
        "weighting666/CBraMod",
        "500543c7e30bda1b22bfd51a49301b238dee21fd",
        "pretrained_weights.pth",
        "0792cb808c14e6b7a2bb2ce1dff379bc47bc54c49a779825bdfeb33bf8157178",
    ),
    "luna base": _luna_release("base", "482839ad9152b6948ff166d2a1638637c54b4d91f1cefadbce6312831ba9b11d"),
    "luna large": _luna_release("large", "03e0321a1e1a30dc074f7bfe512a901138200494f7694f31ab633e42b105c0e4"),
    "luna huge": _luna_release("huge", "7522e85c6403675bff3c1b3856e5e93b724ac0da4d7d0e7e11bfba9a57067346"),
    "reve base": Release(
        "hub",
        "brain-bzh/reve-base",
        "dc2a075c287bb2f6c04ee5875bd79535a0f7dba6",
        "model.safetensors",
        "8ecc650619598748286c2457f81f5c6bd12e8bb59db44f7b02af1955c44de8fe",
    ),
    "reve large": Release(
        "hub",
        "brain-bzh/reve-large",
        "317531c7b8e6d9777191598de8a8b816764dca07",
        "model.safetensors",
        "f519428404aab27f7db816722c7fb8c73d08daf10986c9c21b0066be9e93bb31",
    ),
    "labram": Release(
        "github",
        "935963004/LaBraM",
        "c431221e6cfd23dbfa9950e0180682fb322b0548",
        "checkpoints/labram-base.pth",
        "7c50583826afac76c4ab18f43d958df40496c8229accc09ed6a227c9bb57c37c",
    ),
}

ARCHITECTURES = {
    "bandpower": Architecture(
        network="bandpower:BandPower",
        tokens="channel",
        channelwise=True,
        trainable=False,
        min_seconds=0.5,
        sizes={"base": Size(5, 0.5, batch_tokens=4096)},
        citation="Welch (1967), IEEE Transactions on Audio and Electroacoustics 15(2)",
    ),
    "singlem": Architecture(
        network="singlem:SingLEM",
        sfreq=128.0,
        band=(0.5, 50.0),
        notch="mains",
        tokens="channel",
        channelwise=True,
        patching=Patching(128, 96, most=16),
        sizes={"base": Size(16, 17, release=RELEASES["singlem"])},
        nested_under="encoder_state_dict",
        pretrained_on=("lee2019",),
        citation="Sukhbaatar et al. (2025), SingLEM, arXiv:2509.17920",
        licence="MIT",
    ),
    "cbramod": Architecture(
        network="cbramod:CBraMod",
        sfreq=200.0,
        band=(0.3, 75.0),
        notch=60.0,
        tokens="channel",
        order_sensitive=True,
        patching=Patching(200, 200),
        sizes={"base": Size(200, 10, release=RELEASES["cbramod"])},
        ignorable=(r"proj_out\..*", r"patch_embedding\.mask_encoding"),
        pretrained_on=("tuab",),
        citation="Wang et al. (2025), CBraMod, ICLR, arXiv:2412.07236",
        licence="code MIT, weights Apache-2.0",
    ),
    "luna": Architecture(
        network="luna:LUNA",
        sfreq=256.0,
        band=(0.1, 75.0),
        notch="mains",
        tokens="global",
        tokens_per_patch="queries",
        frame="head",
        patching=Patching(40, 40),
        sizes={
            "base": Size(64, 0.15, 14, 12_800, {"queries": 4, "depth": 8}, RELEASES["luna base"]),
            "large": Size(96, 0.2, 85, 12_800, {"queries": 6, "depth": 10}, RELEASES["luna large"]),
            "huge": Size(128, 0.3, 620, 12_800, {"queries": 8, "depth": 24}, RELEASES["luna huge"]),
        },
        prefix="model.",
        ignorable=(r"decoder_head\..*", r"channel_emb\..*", "mask_token", r"cross_attn\.temparature"),
        citation="Döner et al. (2025), LUNA, NeurIPS, arXiv:2510.22257",
        licence="code Apache-2.0, weights CC BY-ND 4.0 (modified weights may not be shared)",
    ),
    "reve": Architecture(
        network="reve:REVE",
        sfreq=200.0,
        band=(0.5, 99.5),
        tokens="channel",
        tokens_per_patch="stages",
        frame="template",
        attention=True,
        needs_moments=True,
        patching=Patching(200, 180),
        sizes={
            "base": Size(512, 150, arguments={"frequencies": 4}, release=RELEASES["reve base"]),
            "large": Size(1216, 810, arguments={"frequencies": 5}, release=RELEASES["reve large"]),
        },
        options={"stages": (1, 23)},
        pretrained_on=("tuab", "eegmmidb", "lee2019"),
        citation="El Ouahidi et al. (2025), REVE, NeurIPS, arXiv:2510.21585",
        licence="code MIT, weights under the authors' responsible-use agreement (no redistribution)",
    ),
    "labram": Architecture(
        network="labram:LaBraM",
        sfreq=200.0,
        band=(0.1, 75.0),
        notch=50.0,
        tokens="channel",
        patching=Patching(200, 200, most=16),
        sizes={"base": Size(200, 14, release=RELEASES["labram"])},
        options={"temporal_sites": ("T7", "T3"), "channel_sd": (0.5, 0.02)},
        version=2,
        nested_under="model",
        ignorable=(r"(?!student\.).*", r"student\.(mask_token|lm_head\..*|norm\..*)"),
        channel_table="labram_channels.txt",
        pretrained_on=("eegmmidb",),
        citation="Jiang et al. (2024), LaBraM, ICLR, arXiv:2405.18765",
        licence="MIT",
    ),
    "tcn": Architecture(
        network="tcn:TCN",
        sfreq=100.0,
        band=(1.0, 50.0),
        fixed_channels=True,
        stackable=True,
        min_samples=121,
        citation="Bai et al. (2018), arXiv:1803.01271; sized as by Bomatter and Gouk (2025), arXiv:2503.13497",
    ),
    "matt": Architecture(
        network="matt:MAtt",
        sfreq=100.0,
        band=(1.0, 50.0),
        fixed_channels=True,
        stackable=True,
        min_samples=10,
        citation="Pan et al. (2022), MAtt, NeurIPS, arXiv:2210.01986",
    ),
}

PIPELINE = Architecture(pipeline=True, trainable=False, fixed_channels=True, min_samples=2)
_PYRIEMANN = "pyRiemann, https://pyriemann.readthedocs.io"
PIPELINES = {
    "tangent_space": replace(
        PIPELINE,
        band=(1.0, 45.0),
        citation=f"Barachant et al. (2012), IEEE Transactions on Biomedical Engineering 59(4); {_PYRIEMANN}",
    ),
    "csp": replace(
        PIPELINE,
        band=(8.0, 32.0),
        citation=f"Blankertz et al. (2008), IEEE Signal Processing Magazine 25(1); {_PYRIEMANN}",
    ),
}
