# Notifies a phone with the visitor's face, and adds the name when the recogniser is confident.
# Paste it into a new automation ("Edit in YAML"), and replace "mobile_app_phone" with your phone.
# It serves every door. For one door only, put its name in place of the + in the topic.
alias: Someone is at a door
mode: parallel
triggers:
  - trigger: mqtt
    topic: yawgate/+/event
variables:
  event: "{{ trigger.payload_json }}"
  # Home Assistant writes a name's hyphens as underscores in its entity ids.
  picture_entity: "image.{{ ('yawgate ' ~ trigger.topic.split('/')[1] ~ ' picture') | slugify }}"
  # Frigate gives a face_name from a score of 0.8, and CompreFace always gives its nearest subject.
  name: >-
    {% set body = event.body if event.body is mapping else {} %}
    {% set faces = body.get('result') or [{}] %}
    {% set nearest = (faces[0].get('subjects') or [{}])[0] %}
    {% set confidence = nearest.get('similarity') or body.get('score') or 0 %}
    {{ nearest.get('subject', body.get('face_name', '')) if confidence >= 0.9 else '' }}
conditions:
  - "{{ event.event == 'facing' or name not in ('', 'unknown') }}"
  # Ignore an event that the network has delayed. Both machines need the right time (NTP).
  - "{{ (now().timestamp() - event.unix_time) | abs < 5 }}"
actions:
  - action: notify.mobile_app_phone
    data:
      title: "{{ trigger.topic.split('/')[1] }}"
      message: "{{ name or 'Someone' }} is at the door"
      data:
        image: "{{ state_attr(picture_entity, 'entity_picture') }}"
        # A later notification of the same visitor replaces the first.
        tag: "{{ trigger.topic }}-{{ event.id }}"
        ttl: 0
        priority: high
