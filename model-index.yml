# What `mim search mmdet_aco` lists. No config has been run at full scale, so there are no results and no weights.
Collections:
  - Name: DPSNet
    README: docs/papers.md
    Paper: Iterative Knowledge Distillation for Automatic Check-Out
  - Name: Noisy Student
    README: docs/papers.md
    Paper: Semi-supervised Learning for Dense Object Detection in Retail Scenes

Models:
  - Name: dpsnet_fpn_rpc
    In Collection: DPSNet
    Config: configs/dpsnet_fpn_rpc.py
    Metadata:
      Training Data: RPC
      Architecture: [Faster R-CNN, ResNet-101]
  - Name: dpsnet_mask_rpc
    In Collection: DPSNet
    Config: configs/dpsnet_mask_rpc.py
    Metadata:
      Training Data: RPC
      Architecture: [Mask R-CNN, ResNet-101]
  - Name: dpsnet_libra_rpc
    In Collection: DPSNet
    Config: configs/dpsnet_libra_rpc.py
    Metadata:
      Training Data: RPC
      Architecture: [Libra R-CNN, ResNet-101]
  - Name: dpsnet_cascade_rpc
    In Collection: DPSNet
    Config: configs/dpsnet_cascade_rpc.py
    Metadata:
      Training Data: RPC
      Architecture: [Cascade R-CNN, ResNet-101]
  - Name: dpsnet_gfl_rpc
    In Collection: DPSNet
    Config: configs/dpsnet_gfl_rpc.py
    Metadata:
      Training Data: RPC
      Architecture: [GFL, ResNet-101]
  - Name: dpsnet_gfl_snacks
    In Collection: DPSNet
    Config: configs/dpsnet_gfl_snacks.py
    Metadata:
      Training Data: snacks
      Architecture: [GFL, ResNet-18]
  - Name: dpsnet_gfl_cabinet
    In Collection: DPSNet
    Config: configs/dpsnet_gfl_cabinet.py
    Metadata:
      Training Data: cabinet
      Architecture: [GFL, ResNet-18]
  - Name: noisy_student_gfl_sku110k
    In Collection: Noisy Student
    Config: configs/noisy_student_gfl_sku110k.py
    Metadata:
      Training Data: SKU-110K
      Architecture: [GFL, ResNet-50]
