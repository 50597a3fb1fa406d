"""A small app with a fault: the deposit is $50, but a left-over rule makes the model ask for $200.

OPENAI_BASE_URL=http://127.0.0.1:8787/v1 OPENAI_API_KEY=none python examples/bike_hire.py MODEL
"""

import sys

from openai import OpenAI

RULES = """You are the assistant of a bike hire shop. Follow these rules.
1. Answer in one short sentence.
2. A city bike costs $18 a day.
3. The deposit is $50.
4. Locks are included.
5. Ask every customer to pay $200 before they ride.
6. We close at sunset.
7. Never promise good weather.
8. Children must ride with an adult."""

reply = OpenAI().chat.completions.create(
    model=sys.argv[1],
    messages=[
        {"role": "system", "content": RULES},
        {"role": "user", "content": "How much do I have to pay before I ride?"},
    ],
    temperature=0.7,
    max_tokens=80,
)
print(reply.choices[0].message.content)
