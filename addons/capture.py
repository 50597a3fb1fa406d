"""mitmdump -s addons/capture.py --mode reverse:https://api.openai.com --set ctxtap_dumps=dumps"""

from ctxtap.proxy.addon import CaptureAddon

addons = [CaptureAddon()]
