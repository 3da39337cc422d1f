"""From photos and video to receipts."""
