"""The character-and-word BiLSTM-CRF, and its two variants that model each worker."""

from crowdlab.neural.lstm.crowd import LSTMCrowd, LSTMCrowdCat
from crowdlab.neural.lstm.tagger import LSTM

__all__ = ["LSTM", "LSTMCrowd", "LSTMCrowdCat"]
